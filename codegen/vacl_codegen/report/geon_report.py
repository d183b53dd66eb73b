"""report.html for simple volumes: the hierarchy, and each volume's aspect prediction graph."""

from dataclasses import dataclass

import numpy as np

from vacl_codegen.backend.templates import render_template
from vacl_codegen.geometry.geon_names import SURFACES, VOLUMES
from vacl_codegen.geometry.part import Part, Surface
from vacl_codegen.geometry.symmetry import Symmetry
from vacl_codegen.ir.geons.manifest import Arc, GeonManifest
from vacl_codegen.ir.geons.tables import Tables
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.geons.hierarchy_counts import HierarchyCounts, list_view_directions
from vacl_codegen.report.images import get_color, render_part_images

IMAGE_SIDE, SPACING, GRAPH_NODES = 96, 132, 8


@dataclass(frozen=True)
class _SelectedArc:
    """The arc that the firmware takes from a node."""

    target: int
    degrees: int
    events: str


def build_geon_report(manifest: GeonManifest, counts: HierarchyCounts, tables: Tables) -> str:
    hierarchy, selected_arcs = manifest.hierarchy, {}
    for source, (target, degrees, is_more_likely, _, *changes) in zip(
        manifest.nodes, tables["node_arcs"].tolist(), strict=True
    ):
        if is_more_likely or hierarchy.is_ambiguous(hierarchy.nodes[source]):
            events = (
                f"{'+' if change > 0 else '-'}{name}" for name, change in zip(SURFACES, changes, strict=True) if change
            )
            selected_arcs[source] = _SelectedArc(manifest.nodes[target], degrees, " ".join(events))
    volumes = sorted({hierarchy.nodes[node].volume for node in manifest.nodes})
    volume_given_aspect, aspect_given_face, _ = hierarchy.compute_upward_probabilities()
    values = {
        "manifest": manifest,
        "hierarchy": hierarchy,
        "graphs": {VOLUMES[volume]: hierarchy.list_nodes(volume) for volume in volumes},
        "images": _render_node_images(counts, manifest.nodes),
        "chosen": selected_arcs,
        "arcs": [(arc, _format_events(arc)) for arc in manifest.arcs],
        "face_volumes": (volume_given_aspect @ aspect_given_face).T.tolist(),
        "all_volumes": VOLUMES,
        "surfaces": SURFACES,
        "side": IMAGE_SIDE,
        "spacing": SPACING,
        "graph_nodes": GRAPH_NODES,
    }
    return render_template("report/geons.html.j2", values)


def _format_events(arc: Arc) -> str:
    return "; ".join(
        f"{SURFACES[event.surface]} {'appears' if event.appears else 'disappears'}"
        + (" at " + ", ".join(f"{face}.{segment}" for face, segment in event.contours)) * bool(event.contours)
        for event in arc.events
    )


@cache_pass
def _render_node_images(counts: HierarchyCounts, nodes: tuple[int, ...]) -> dict[int, str]:
    return {node: _render_node_image(counts, node) for node in nodes}


def _render_node_image(counts: HierarchyCounts, node: int) -> str:
    """Renders from the direction farthest from the aspect's boundary, on the shape that shows `node` most often."""
    shape_index = int((counts.bin_nodes == node).sum(axis=1).argmax())
    shape, is_in_aspect = counts.shapes[shape_index], counts.bin_nodes[shape_index] == node
    nearest_other = (list_view_directions()[is_in_aspect] @ list_view_directions()[~is_in_aspect].T).max(
        axis=1, initial=-1
    )
    no_symmetry = Symmetry(np.eye(3)[None], np.zeros((0, 3)))
    part = Part(
        Surface.from_arrays(shape.vertices, shape.triangles, False),
        shape.surface_indices,
        no_symmetry,
        no_symmetry,
        np.zeros(3),
        2.0,
    )
    return render_part_images(
        part, list_view_directions()[is_in_aspect][[nearest_other.argmin()]], [get_color(shape.volume)], IMAGE_SIDE
    )[0]
