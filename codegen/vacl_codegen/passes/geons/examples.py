"""Runs the firmware's own C on rendered scenes, and labels its regions and sets of regions from the ground truth."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vacl_codegen.arrays import Ints
from vacl_codegen.execution.calls.geons import GeonCalls
from vacl_codegen.execution.runners.host import HostRunner
from vacl_codegen.geometry.distractor_shapes import INSIDE
from vacl_codegen.ir.abi import Records
from vacl_codegen.ir.geons.grid import Grid
from vacl_codegen.ir.geons.hierarchy_tables import HierarchyTables
from vacl_codegen.ir.geons.region_map import REGION_CODE_MASK, list_region_indices
from vacl_codegen.ir.geons.tables import SET_FEATURE_COUNT, SIZES
from vacl_codegen.passes.geons.hierarchy_counts import UNSEEN, HierarchyCounts, find_nearest_direction
from vacl_codegen.passes.geons.network import build_face_network
from vacl_codegen.passes.geons.scenes import SceneStream
from vacl_codegen.passes.geons.viewpoint_policy import ViewResult, VolumeObservation, observe_volume
from vacl_codegen.render.scene_frames import LabeledScene, render_scene
from vacl_codegen.render.scene_generator import SceneDistribution, generate_scene
from vacl_codegen.workers import map_concurrently

SCENES_PER_CHUNK = 100
MIN_PURITY = 0.75  # the fraction of a region that must lie on one object
MIN_COVERAGE = 0.9  # the fraction of a volume that an interpretation must cover


@dataclass(frozen=True)
class SegmentedScene:
    """A scene, and the firmware's workspace after it has recovered the faces."""

    scene: LabeledScene
    work: Records

    @cached_property
    def overlaps(self) -> Ints:
        """[region, object, surface]: cell counts. The last object is the background."""
        scene, count = self.scene, int(self.work["region_count"][0])
        regions, object_count = (
            np.minimum(self.work["map"][0] & REGION_CODE_MASK, count + 1).astype(int),
            len(scene.objects) + 1,
        )
        keys = (regions * object_count + scene.instance_indices.ravel() % object_count) * (
            INSIDE + 1
        ) + scene.face_indices.ravel()
        return np.bincount(keys, minlength=(count + 2) * object_count * (INSIDE + 1)).reshape(
            count + 2, object_count, -1
        )[1:-1]

    @cached_property
    def _outer_overlaps(self) -> Ints:
        """[region, object]: cell counts, for the regions that lie mostly on that object."""
        cells = self.overlaps[:, :, :INSIDE].sum(axis=2)
        return np.asarray(cells * (2 * cells > cells.sum(axis=1, keepdims=True)))

    def measure_coverage(self, bit_set: int) -> tuple[int, float]:
        """The object that the regions in `bit_set` lie on, and the fraction of it that they cover; or 0 and 0."""
        if (owner := self.find_owner(regions := list_region_indices(bit_set))) is None:
            return 0, 0.0
        overlaps = self._outer_overlaps[:, owner]
        return owner, float(overlaps[regions].sum() / max(int(overlaps.sum()), 1))

    def find_owner(self, regions: list[int]) -> int | None:
        """The index of the scene object that `regions` lie on, if it is a volume."""
        cells = self.overlaps[regions].sum(axis=(0, 2))
        object_index = int(cells.argmax())
        is_volume = object_index < len(self.scene.objects) and self.scene.objects[object_index].shape_index >= 0
        return object_index if is_volume and cells[object_index] >= MIN_PURITY * cells.sum() else None


@dataclass(frozen=True)
class ExampleCollector:
    counts: HierarchyCounts
    selection: HierarchyTables
    grid: Grid
    seed: int

    def collect_examples[Example](
        self,
        calls: GeonCalls[HostRunner],
        stream: SceneStream,
        count: int,
        generate_examples: Callable[[SegmentedScene, np.random.Generator], Iterator[Example]],
    ) -> list[Example]:
        """`calls` takes frames with one pixel to a cell of the grid."""
        distribution = SceneDistribution(self.grid.cell_sensor, self.grid.depths_mm)

        def collect_chunk(chunk: int) -> list[Example]:
            rng, examples = np.random.default_rng([self.seed, stream, chunk]), []
            for _ in range(min(SCENES_PER_CHUNK, count - chunk * SCENES_PER_CHUNK)):
                scene = render_scene(
                    generate_scene(self.counts.shapes, distribution, rng),
                    distribution.sensor,
                    self.grid.grey,
                    rng,
                    "rough",
                )
                examples += list(generate_examples(SegmentedScene(scene, calls.recover_faces(scene.frame)), rng))
            return examples

        return [
            example
            for chunk_examples in map_concurrently(collect_chunk, range(-(-count // SCENES_PER_CHUNK)))
            for example in chunk_examples
        ]

    def collect_face_examples(self, calls: GeonCalls[HostRunner], count: int) -> tuple[Ints, Ints]:
        selection, counts = self.selection, self.counts
        network = build_face_network(selection)

        def generate_examples(segmented: SegmentedScene, rng: np.random.Generator) -> Iterator[tuple[Ints, int]]:
            inputs = np.zeros((len(segmented.overlaps), network.input_count), np.int16)
            calls.runner.call_function("harness_faces", segmented.work, inputs)
            total_cells, scene_objects = segmented.overlaps.sum(axis=0), segmented.scene.objects
            for region, cells in enumerate(segmented.overlaps):
                owner, label = segmented.find_owner([region]), network.class_count - 1
                if owner is not None and (surface := int(cells[owner].argmax())) != INSIDE:
                    scene_object = scene_objects[owner]
                    face = counts.face_indices[
                        scene_object.shape_index, find_nearest_direction(scene_object.view), surface
                    ]
                    if (
                        cells[owner, surface] >= 0.3 * total_cells[owner, surface]
                        and scene_object.shape.volume in selection.volumes
                    ):
                        label = selection.classes.get(
                            (scene_object.shape.volume, face, scene_object.shape.roles[surface]), UNSEEN
                        )
                if label != UNSEEN:
                    yield inputs[region], label

        return _stack_examples(self.collect_examples(calls, SceneStream.FACES, count, generate_examples))

    def collect_face_set_examples(
        self, calls: GeonCalls[HostRunner], count: int
    ) -> tuple[Ints, Ints, list[VolumeObservation], list[ViewResult]]:
        """Also returns each volume's interpretation, and the camera's possible moves from it."""
        volumes = self.selection.volumes

        def generate_examples(
            segmented: SegmentedScene, rng: np.random.Generator
        ) -> Iterator[tuple[Ints, int] | VolumeObservation | ViewResult]:
            sets, interpretations = dict[int, Ints](), dict[int, tuple[float, np.void]]()
            for volume_index, volume in enumerate(volumes):
                inputs = np.zeros((SIZES["CANDIDATES"], SET_FEATURE_COUNT), np.int16)
                candidate_count = calls.runner.call_function(
                    "harness_sets", segmented.work, volume_index, inputs
                ).result
                for candidate, row in zip(
                    segmented.work["candidates"][0][:candidate_count].copy(),
                    inputs[:candidate_count].copy(),
                    strict=True,
                ):
                    sets[int(candidate["set"])], (owner, fraction) = (
                        row,
                        segmented.measure_coverage(int(candidate["set"])),
                    )
                    if (
                        fraction > interpretations.get(owner, (MIN_COVERAGE,))[0]
                        and segmented.scene.objects[owner].shape.volume == volume
                    ):
                        interpretations[owner] = fraction, candidate
            for regions, row in sets.items():
                owner, fraction = segmented.measure_coverage(regions)
                volume = segmented.scene.objects[owner].shape.volume
                # The less of a volume the regions cover, the less often they are labeled as that volume.
                yield row, volumes.index(volume) if volume in volumes and rng.random() < fraction**5 else len(volumes)
            for index, scene_object in enumerate(segmented.scene.objects):
                if scene_object.shape.volume in volumes:
                    node = int(interpretations[index][1]["node"]) if index in interpretations else None
                    yield ViewResult(scene_object.shape.volume, int(find_nearest_direction(scene_object.view)), node)
                    yield from (
                        ()
                        if node is None
                        else observe_volume(calls, segmented.work, interpretations[index][1], scene_object, self.counts)
                    )

        examples = self.collect_examples(calls, SceneStream.SETS, count, generate_examples)
        observations, view_results = (
            [item for item in examples if isinstance(item, VolumeObservation)],
            [item for item in examples if isinstance(item, ViewResult)],
        )
        return *_stack_examples([item for item in examples if isinstance(item, tuple)]), observations, view_results


def _stack_examples(examples: list[tuple[Ints, int]]) -> tuple[Ints, Ints]:
    return np.array([row for row, _ in examples]), np.array([label for _, label in examples])
