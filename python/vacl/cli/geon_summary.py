"""Formats geon firmware and its matches as text and JSON."""

from typing import Any

from vacl.cli.summary import Rows, format_rows, list_memory_rows, list_output_rows
from vacl.firmware.geons import GeonFirmware
from vacl.results.matches import Match
from vacl_codegen.ir.geons.manifest import FindMetrics
from vacl_codegen.ir.status import Status


def _list_metric_rows(metrics: FindMetrics, target: str) -> Rows:
    if metrics.accuracy is not None:
        worst = min(metrics.by_volume, key=metrics.by_volume.__getitem__)
        scenes = f"of {metrics.searches:,} searches in {metrics.frames:,} simulated scenes of 3 to 6 volumes"
        yield (
            "Best match",
            f"correct in {metrics.accuracy:.1%} {scenes}; lowest for {worst}, {metrics.by_volume[worst]:.0%}",
        )
    if metrics.absent_sure is not None:
        yield (
            "False matches",
            f"{metrics.absent_sure:.1%} of searches for an absent volume give one that is not flagged",
        )
    counts = f"{metrics.instructions:,.0f} to find, {metrics.most_instructions:,} at most"
    yield "Instructions", f"{counts}; {metrics.move_instructions:,} at most to propose a move ({target}; not cycles)"
    yield from list_memory_rows(metrics)


def format_find_metrics(metrics: FindMetrics, target: str) -> str:
    return format_rows(_list_metric_rows(metrics, target))


def format_finder_summary(firmware: GeonFirmware) -> str:
    manifest, hierarchy, grid = firmware.manifest, firmware.hierarchy, firmware.program.grid
    cells = f", in cells of {grid.step} x {grid.step}" * (grid.step > 1)
    uncertainty = "{:.2f} for faces, {:.2f} for groups".format(*hierarchy.compute_uncertainties())
    sizes = f"{len(hierarchy.aspects)} aspects, {len(hierarchy.faces)} faces, {len(hierarchy.groups)} boundary groups"
    rows = [
        ("Targets", ", ".join(firmware.targets)),
        ("Frames", f"{manifest.input}, {manifest.sensor.width} x {manifest.sensor.height}{cells}"),
        (
            "Hierarchy",
            f"{sizes}; uncertainty {uncertainty}",
        ),
        *_list_metric_rows(manifest.metrics, manifest.target),
        *list_output_rows(firmware),
    ]
    return format_rows(iter(rows))


def format_matches(status: Status, matches: list[Match], max_regions: int) -> str:
    crowded = f"; only the {max_regions} largest regions were kept" * (status == Status.CROWDED)
    count = f"{len(matches) or 'no'} match{'es' * (len(matches) > 1)}"
    lines = [count + "; the frame is empty" * (status == Status.EMPTY) + crowded]
    for rank, match in enumerate(matches, 1):
        volumes = "; ".join(
            f"{f'{volume.part}: ' * (volume.part != volume.name)}{volume.name} at {volume.centre}, "
            f"showing {', '.join(face.surface for face in volume.faces)}"
            for volume in match.volumes
        )
        lines.append(f"  {rank}. {match.score:.3f}{' (ambiguous)' * match.ambiguous} {volumes}")
        if match.move is not None and match.ambiguous:
            events = "".join(f"; {event.surface} {event.change}" for event in match.events)
            lines.append(
                f"     move {match.move_degrees} degrees toward ({match.move[0]:.2f}, {match.move[1]:.2f}){events}"
            )
    return "\n".join(lines)


def convert_match_to_json(match: Match) -> dict[str, Any]:
    """Each mask is represented by its bounding box and area."""

    def describe_mask(mask: Any) -> dict[str, Any]:
        rows, columns = mask.nonzero()
        return {"box": [int(columns.min()), int(rows.min()), int(columns.max()), int(rows.max())], "pixels": len(rows)}

    return {
        **{key: getattr(match, key) for key in ("name", "score", "ambiguous", "move_degrees", "next_aspect")},
        **describe_mask(match.mask),
        "move": None if match.move is None else match.move.round(4).tolist(),
        "events": [{"change": event.change, "surface": event.surface, "at": event.at} for event in match.events],
        "volumes": [
            volume._asdict()
            | {
                "faces": [
                    {"surface": face.surface, "face": face.face, **describe_mask(face.mask)} for face in volume.faces
                ]
            }
            for volume in match.volumes
        ],
    }
