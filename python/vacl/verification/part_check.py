"""The comparison of CAD parts: kernels, thresholds, classify, locate, track and next_view."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from vacl import reference
from vacl.reference.part_mask import FrameRejectedError
from vacl.reference.pose import pipeline
from vacl.reference.pose.context import load_model
from vacl.reference.pose.next_view import find_next_view
from vacl.verification.check import HOST, Case, Comparison, describe_first_mismatch, load_builds
from vacl.verification.edge_cases import generate_part_edge_cases
from vacl.verification.pose_mismatches import list_next_view_mismatches, list_pose_mismatches
from vacl.verification.thresholds import list_threshold_mismatches
from vacl_codegen.arrays import Frame, Ints
from vacl_codegen.evaluation.pose_error import perturb_poses
from vacl_codegen.execution.calls.parts import PartCalls
from vacl_codegen.ir.abi import PoseEstimate
from vacl_codegen.ir.entry_points import CLASSIFY, LOCATE
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY, list_workspace_items, read_output
from vacl_codegen.ir.migrations import has_pose_reference
from vacl_codegen.ir.part_artifact import PartArtifact
from vacl_codegen.ir.pose.model_fields import ModelParameters
from vacl_codegen.ir.status import Status
from vacl_codegen.render.sampling import RandomStream, sample_views

type AnyPartCalls = PartCalls[Any]

# Kernels that few frames reach are run on this many frames of each model regardless.
ALL_KERNELS_FRAMES = 25
FRAMES_PER_LOCATED_FRAME = 5


@dataclass(frozen=True)
class PartInput:
    frame: Frame
    runs_all_kernels: bool
    is_located: bool
    last_pose: PoseEstimate | None  # from which the frame is tracked too


class PartComparison(Comparison[PartInput]):
    def __init__(self, artifact: PartArtifact) -> None:
        self.artifact, self.constants = artifact, artifact.settings.constants
        self.builds = {entry: load_builds(artifact, entry, PartCalls) for entry in artifact.libraries}
        self.trees = {entry: artifact.read_tree(entry) for entry in artifact.libraries}
        self.leaf_indices = {leaf: index for index, leaf in enumerate(self.trees[CLASSIFY].list_leaves())}
        self.columns = {
            entry: {
                item: index
                for index, item in enumerate(list_workspace_items(KERNEL_REGISTRY[name] for name in library.kernels))
            }
            for entry, library in artifact.libraries.items()
        }
        self.threshold_count = sum(tree.test_count for tree in self.trees.values())
        self.has_pose_reference = has_pose_reference(artifact.manifest.format)

    def generate_frameless_cases(self) -> Iterator[Case[AnyPartCalls]]:
        for entry, tree in self.trees.items():
            list_mismatches = partial(list_threshold_mismatches, tree, self.columns[entry])
            yield Case(f"the tree of {entry.name}", {HOST: self.builds[entry][HOST]}, list_mismatches)

    def generate_inputs(self, count: int, seed: int) -> Iterator[PartInput]:
        context, models = self.artifact.settings, self.artifact.models
        for model in models:
            views = sample_views(
                model.part, context.sensor, model.scene, -(-count // len(models)), seed, RandomStream.CHECK
            )
            edge_cases = (
                generate_part_edge_cases(views[:1].render_depths()[0], context, seed) if model.index == 0 else ()
            )
            located_views = views[: -(-len(views) // FRAMES_PER_LOCATED_FRAME)]
            last_poses, located_count = perturb_poses(located_views.poses, model.part, np.random.default_rng(seed)), 0
            for index, frame in enumerate(chain(views.generate_frames(), edge_cases)):
                is_located = LOCATE in self.builds and not len(located_views) <= index < len(views)
                last_pose = None
                if is_located and located_count % 2 == 0:
                    # Every other last pose belongs to another frame, so that the fallback search runs too.
                    row = (located_count + located_count // 2 % 2) % len(last_poses)
                    last_pose = PoseEstimate(
                        None, last_poses.rotations[row], last_poses.translations[row], 1, False, part=model.index
                    )
                located_count += is_located
                yield PartInput(frame, index < ALL_KERNELS_FRAMES, is_located, last_pose)

    def generate_cases(self, item: PartInput) -> Iterator[Case[AnyPartCalls]]:
        yield self._build_classify_case(item.frame)
        for builds in self.builds.values() if item.runs_all_kernels else ():
            yield self._build_kernel_case(builds[HOST], item.frame)
        if item.is_located:
            yield self._build_pose_case(item.frame, None)
        if item.last_pose:
            yield self._build_pose_case(item.frame, item.last_pose)

    def _list_feature_mismatches(self, calls: AnyPartCalls, work: Ints, expected: reference.Workspace) -> list[str]:
        columns = self.columns[calls.library.entry]
        maps = (
            (f"{kernel}.{output}", read_output(calls.kernels, work, kernel, output)[: len(items)], np.asarray(items))
            for (kernel, output), items in expected.maps.items()
        )
        features = ((name, work[columns[name]], value) for name, value in expected.values.items())
        return describe_first_mismatch(chain(maps, features))

    def _build_kernel_case(self, host: AnyPartCalls, frame: Frame) -> Case[AnyPartCalls]:
        (status,), (work,) = host.measure_features(frame[None], host.kernels)
        expected = reference.Workspace(frame, self.constants)
        with suppress(FrameRejectedError):
            for kernel in host.kernels if status == Status.OK else ():
                expected.run_kernel(kernel)
        list_mismatches = partial(self._list_feature_mismatches, work=work, expected=expected)
        return Case(f"the kernels of {host.library.entry.name}", {HOST: host}, list_mismatches, _count_values(expected))

    def _build_classify_case(self, frame: Frame) -> Case[AnyPartCalls]:
        expected = reference.classify(frame, self.constants, self.trees[CLASSIFY])
        leaf = expected.leaf
        expected_result = int(expected.status), *((self.leaf_indices[leaf], leaf.candidates) if leaf else (-1, ()))

        def list_mismatches(calls: AnyPartCalls) -> Iterator[str]:
            result = calls.classify(frame)
            yield from self._list_feature_mismatches(calls, result.work, expected.work)
            if (actual := (result.call.result, result.leaf, result.candidates)) != expected_result:
                yield f"status, leaf and candidates are {actual}, not {expected_result}"

        return Case("classify", self.builds[CLASSIFY], list_mismatches, _count_values(expected.work))

    def _build_pose_case(self, frame: Frame, last_pose: PoseEstimate | None) -> Case[AnyPartCalls]:
        """next_view is called as if each pose were ambiguous, because few are."""
        expected, parameters = self._compute_expected_poses(frame, last_pose), self._list_pose_parameters()
        flagged_poses = [pose._replace(ambiguous=True) for pose in expected.poses if self.has_pose_reference]
        next_views = [
            find_next_view(load_model(pose.part, parameters[pose.part], self.constants), expected.table, pose)
            for pose in flagged_poses
        ]

        def list_mismatches(calls: AnyPartCalls) -> Iterator[str]:
            result = calls.find_poses(frame, last_pose)
            yield from self._list_feature_mismatches(calls, result.work, expected.work)
            actual, expected_result = (
                (result.call.result, len(result.poses)),
                (int(expected.status), len(expected.poses)),
            )
            if actual != expected_result:
                yield f"status and pose count are {actual}, not {expected_result}"
            for pose, expected_pose in zip(result.poses, expected.poses, strict=False):
                yield from list_pose_mismatches(self.artifact.models[expected_pose.part], pose, expected_pose)
            for pose, next_view in zip(flagged_poses, next_views, strict=True):
                yield from list_next_view_mismatches(calls.find_next_view(result.work, pose), next_view)

        return Case(
            "track" if last_pose else "locate", self.builds[LOCATE], list_mismatches, _count_values(expected.work)
        )

    def _list_pose_parameters(self) -> list[ModelParameters]:
        return [model.pose_parameters for model in self.artifact.models]

    def _compute_expected_poses(self, frame: Frame, last_pose: PoseEstimate | None) -> reference.Expected:
        if self.has_pose_reference:
            return pipeline.locate(frame, self.constants, self.trees[LOCATE], self._list_pose_parameters(), last_pose)
        result, no_features = (
            self.builds[LOCATE][HOST].find_poses(frame, last_pose),
            reference.Workspace(frame, self.constants),
        )
        return reference.Expected(Status(result.call.result), no_features, poses=tuple(result.poses))


def _count_values(work: reference.Workspace) -> int:
    return len(work.values) + sum(map(len, work.maps.values()))
