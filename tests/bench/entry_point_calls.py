"""Measures one call of each entry point: on the emulator, from C, from Python and from the command line."""

from typing import NamedTuple

import numpy as np

from bench.common import (
    OUTPUT_DIRECTORY,
    count_next_view_instructions,
    create_classify_calls,
    create_find_calls,
    create_locate_calls,
    split_poses,
)
from bench.timing import load_host_function, measure_c_microseconds, measure_command_times, measure_python_microseconds
from solids import find_majority_index, render_depth_frame
from vacl.results.poses import convert_pose
from vacl_codegen.evaluation.classifier_metrics import score_classifier
from vacl_codegen.evaluation.pose_error import list_symmetry_transforms, perturb_poses
from vacl_codegen.evaluation.pose_metrics import score_poses
from vacl_codegen.execution.calls.parts import PartCalls
from vacl_codegen.execution.runners.host import HostRunner
from vacl_codegen.ir.abi import MAX_MATCHES, MAX_POSES, PoseEstimate
from vacl_codegen.ir.entry_points import CLASSIFY, FIND, LOCATE

MIN_PIXELS_FRACTION = 60 / 128**2  # a volume is searched for if it covers this fraction of height squared


class CallMetrics(NamedTuple):
    correct_rate: float | None  # None for a function whose result is not scored
    instructions: float
    c_microseconds: float
    python_microseconds: float | str
    command_seconds: float | None = None
    command_microseconds: float | None = None  # per additional frame


def allocate_count():
    """Storage for the size_t that `locate` and `find` write."""
    return np.zeros(1, np.uintp)


class PartBenchmark:
    """`views` holds equally many views of each part. `symmetries` maps part names to published symmetries."""

    def __init__(self, firmware, views, symmetries):
        program = firmware.program
        self.firmware, self.model_views = firmware, list(zip(program.models, views, strict=True))
        self.symmetries = [
            symmetries.get(name) or list_symmetry_transforms(firmware.program.get_model(name).part)
            for name in firmware.parts
        ]
        self.frames = [frame for model_views in views for frame in model_views.generate_frames()]
        self.runner = create_locate_calls(firmware)
        self.host_calls = PartCalls(HostRunner(program.libraries[LOCATE]), program.libraries[LOCATE])
        self.work, self.pack_pose = self.host_calls.create_workspace(), self.host_calls.pose_layout.pack_pose
        self.poses = np.zeros(MAX_POSES, self.host_calls.pose_layout.dtype)
        self.locate_results = [self.runner.locate(frame) for frame in self.frames]

    def _get_function(self, entry, name):
        return load_host_function(self.firmware.program.libraries[entry], name)

    def _split_by_model(self, items):
        count = len(items) // len(self.model_views)
        return [(*pair, items[index * count : (index + 1) * count]) for index, pair in enumerate(self.model_views)]

    def _score_results(self, results):
        metrics = []
        for model, views, model_items in self._split_by_model(results):
            ground_truths, symmetries = split_poses(views), self.symmetries[model.index]
            metrics.append(score_poses(self.runner, model_items, ground_truths, model.part, symmetries, model.index))
        return np.mean([(item.recall, item.instructions) for item in metrics], axis=0)

    def measure_classify(self):
        firmware, library = self.firmware, self.firmware.program.libraries[CLASSIFY]
        sets = [
            (model_items, views.poses.compute_view_directions(model.part), model.aspects)
            for model, views, model_items in self._split_by_model(self.frames)
        ]
        score = score_classifier(create_classify_calls(firmware), sets).metrics
        host_calls = PartCalls(HostRunner(library), library)
        work, view = host_calls.create_workspace(), np.zeros(1, host_calls.get_dtype("vacl_view"))
        return CallMetrics(
            score.accuracy,
            score.instructions,
            measure_c_microseconds(
                self._get_function(CLASSIFY, "classify"), [[frame, work, view] for frame in self.frames]
            ),
            measure_python_microseconds(firmware.classify, [[frame] for frame in self.frames]),
        )

    def measure_locate(self):
        firmware, output_arguments = self.firmware, [self.work, self.poses, MAX_POSES, allocate_count()]
        return CallMetrics(
            *self._score_results(self.locate_results),
            measure_c_microseconds(
                self._get_function(LOCATE, "locate"), [[frame, *output_arguments] for frame in self.frames]
            ),
            measure_python_microseconds(firmware.locate, [[frame] for frame in self.frames]),
            *measure_command_times(["run", firmware.directory, "--json"], self.frames, OUTPUT_DIRECTORY / "frames"),
        )

    def measure_track(self):
        rng, previous_poses, names = np.random.default_rng(0), [], list(self.firmware.parts)
        for model, views in self.model_views:
            poses = perturb_poses(views.poses, model.part, rng)
            initial_poses = zip(poses.rotations, poses.translations, strict=True)
            previous_poses += [PoseEstimate(None, R, t, 1.0, False, part=model.index) for R, t in initial_poses]
        pairs = list(zip(self.frames, previous_poses, strict=True))
        c_calls = [[frame, self.work, self.pack_pose(previous_pose), self.poses] for frame, previous_pose in pairs]
        python_calls = [
            [frame, convert_pose(names[previous_pose.part], previous_pose, None)] for frame, previous_pose in pairs
        ]
        return CallMetrics(
            *self._score_results([self.runner.track(*pair) for pair in pairs]),
            measure_c_microseconds(self._get_function(LOCATE, "track"), c_calls),
            measure_python_microseconds(self.firmware.track, python_calls),
        )

    def measure_next_view(self):
        """Forces `ambiguous` on every pose, because too few are flagged for a stable mean."""
        emulated_calls, instruction_counts, c_calls = create_locate_calls(self.firmware), [], []
        for result in filter(lambda result: result.poses, self.locate_results):
            pose = result.poses[0]._replace(ambiguous=True)
            instruction_counts.append(count_next_view_instructions(emulated_calls, result.work, pose))
            c_calls.append([result.work, self.pack_pose(pose), np.zeros(3, np.float32)])
        return CallMetrics(
            None,
            np.mean(instruction_counts),
            measure_c_microseconds(self._get_function(LOCATE, "next_view"), c_calls),
            "in locate",
        )


class VolumeBenchmark:
    """Each of `scenes` is a list of solids. Every kind of volume that is visible in a scene is searched for."""

    def __init__(self, firmware, scenes, rng):
        self.firmware, self.searches = firmware, []
        self.emulated_calls, self.library = create_find_calls(firmware), firmware.program.libraries[FIND]
        for solids in scenes:
            frame, instance_map = render_depth_frame(solids, firmware.sensor, rng)
            kinds = np.array([solid.kind for solid in solids])
            min_pixel_count = MIN_PIXELS_FRACTION * firmware.sensor.height**2
            is_visible = np.bincount(instance_map[instance_map >= 0], minlength=len(solids)) >= min_pixel_count
            self.searches += [(kind, frame, instance_map, kinds) for kind in sorted(set(kinds[is_visible].tolist()))]
        self.indexed_searches = [(frame, firmware.targets.index(kind)) for kind, frame, *_ in self.searches]

    def _count_instructions(self, function, calls):
        self.emulated_calls.runner.calls.clear()
        for call in calls:
            function(*call)
        return np.mean([call.instructions for call in self.emulated_calls.runner.calls])

    def _is_correct(self, kind, frame, instance_map, kinds):
        best = [find_majority_index(match.mask, instance_map) for match in self.firmware.find(kind, frame)[:1]]
        return bool(best) and best[0] >= 0 and kinds[best[0]] == kind

    def measure_find(self):
        firmware, host_calls = self.firmware, self.firmware.calls
        work, matches = host_calls.create_workspace(), np.zeros(MAX_MATCHES, host_calls.match_dtype)
        c_calls = [
            [frame, work, target, matches, len(matches), allocate_count()] for frame, target in self.indexed_searches
        ]
        arguments = ["find", firmware.directory, self.searches[0][0], "--json"]
        return CallMetrics(
            np.mean([self._is_correct(*search) for search in self.searches]),
            self._count_instructions(self.emulated_calls.find_matches, self.indexed_searches),
            measure_c_microseconds(load_host_function(self.library, "find"), c_calls),
            measure_python_microseconds(firmware.find, [search[:2] for search in self.searches]),
            *measure_command_times(
                arguments, [frame for frame, _ in self.indexed_searches], OUTPUT_DIRECTORY / "frames"
            ),
        )

    def measure_next_view(self):
        """Measures `propose` on the best match of each search."""
        results = [self.firmware.calls.find_matches(*search) for search in self.indexed_searches]
        best = [(result.work, result.matches[0]["volumes"][:1].copy()) for result in results if len(result.matches)]
        move, propose = np.zeros(1, self.firmware.calls.move_dtype), load_host_function(self.library, "propose")
        return CallMetrics(
            None,
            self._count_instructions(self.emulated_calls.propose_move, [(work, volumes[0]) for work, volumes in best]),
            measure_c_microseconds(propose, [[work, volumes, move] for work, volumes in best]),
            "in find",
        )
