"""The shortcuts that reduce the pose search's work, in the C and in the reference."""

from pathlib import Path

import numpy as np
import pytest

from runtime.c_functions import CFunctions, make_floats
from shapes import sample_held_out_views
from vacl.reference.part import segment_frame
from vacl.reference.pose import scene
from vacl.reference.pose.context import Context, Transform, WorkCounter, load_model
from vacl.reference.pose.hypothesis_set import HypothesisSet
from vacl.reference.pose.point_cloud import Cloud, back_project
from vacl.reference.pose.results import convert_pose, find_anchor
from vacl.reference.pose.source_tree import STRICT_STABLE_COSINE
from vacl_codegen.geometry.symmetry import build_axis_rotations, find_perpendicular

DRIVER = Path(__file__).with_name("hypothesis_set_driver.c")
SCENE_FUNCTIONS = ["load_pose", "check_stable_pose", "find_stable_pose", "snap_transform"]
SET_FUNCTIONS = ["load_pose", "begin_set", "add_transform", "evaluate_transform"]


class ReferenceSearch:
    def __init__(self, firmware, function_names):
        pass

    def load_pose(self, context, pose):
        self.context, self.hypotheses = context, HypothesisSet(context)
        return convert_pose(context.model, context.cloud.origin, pose)

    def is_stable_pose(self, transform):
        return scene.is_stable_pose(self.context, transform)

    def find_nearest_stable_pose(self, transform):
        return scene.find_nearest_stable_pose(self.context, transform)

    def snap_to_stable_pose(self, transform, min_cosine, require_contact):
        return scene.snap_to_stable_pose(self.context, transform, min_cosine, require_contact)

    def begin_hypotheses(self):
        return self.hypotheses.begin()

    def add_hypothesis(self, transform):
        self.hypotheses.add_hypothesis(transform.copy())
        return self.context.work.count

    def evaluate_hypothesis(self, transform):
        self.hypotheses.evaluate_hypothesis(transform, is_coarse=True)
        return self.context.work.count


def pack_transform(transform):
    return make_floats(transform.rotation, transform.translation)


def unpack_transform(elements):
    return Transform(elements[:9].reshape(3, 3), elements[9:])


class CompiledSearch:
    """ReferenceSearch's methods, on the firmware's C."""

    def __init__(self, firmware, function_names):
        files = {path.name: path.read_text() for path in (firmware.directory / "src").iterdir()}
        self.c = CFunctions(files[f"{firmware.name}_locate.c"] + DRIVER.read_text(), files, function_names)

    def load_pose(self, context, pose):
        self.frame = context.frame  # the C keeps its address
        elements = np.zeros(12, np.float32)
        assert self.c.load_pose(self.frame, make_floats(pose.R, pose.t), elements)
        return unpack_transform(elements)

    def is_stable_pose(self, transform):
        return self.c.check_stable_pose(pack_transform(transform))

    def find_nearest_stable_pose(self, transform):
        return self.c.find_stable_pose(pack_transform(transform))

    def snap_to_stable_pose(self, transform, min_cosine, require_contact):
        elements = pack_transform(transform)
        return unpack_transform(elements) if self.c.snap_transform(elements, min_cosine, require_contact) else None

    def begin_hypotheses(self):
        return self.c.begin_set()

    def add_hypothesis(self, transform):
        return self.c.add_transform(pack_transform(transform))

    def evaluate_hypothesis(self, transform):
        return self.c.evaluate_transform(pack_transform(transform))


def list_located_poses(firmware, frame_count):
    """Each pose that the firmware finds, with the reference's context of its frame."""
    constants = firmware.manifest.context.constants
    model = load_model(0, firmware.program.models[0].pose_parameters, constants)
    for frame in sample_held_out_views(firmware, frame_count).generate_frames():
        roi = segment_frame(frame, constants).segments[0]
        for pose in firmware.locate(frame):
            yield Context(model, Cloud(model, frame, roi, back_project(model, *find_anchor(roi))), WorkCounter()), pose


@pytest.mark.parametrize("implementation", [CompiledSearch, ReferenceSearch])
def test_a_coarse_pose_snaps_to_the_table_unless_it_is_far_from_stable(house_on_table, implementation):
    located, search = list(list_located_poses(house_on_table, 8)), implementation(house_on_table, SCENE_FUNCTIONS)
    assert len(located) >= 7
    for context, pose in located:
        transform = search.load_pose(context, pose)
        up = transform.rotation @ scene.compute_plane_normal(context.model, context.roi)[0]
        tilt = build_axis_rotations(find_perpendicular(up), np.radians([14]))[0].astype(np.float32)
        tilted = Transform(tilt @ transform.rotation, transform.translation)
        floating = Transform(tilted.rotation, transform.translation - 3 * context.model.height_tolerance * up)

        assert not search.is_stable_pose(floating)
        snapped = search.snap_to_stable_pose(floating, STRICT_STABLE_COSINE, require_contact=False)
        assert search.is_stable_pose(snapped) and search.find_nearest_stable_pose(snapped) == pose.resting
        assert snapped.rotation == pytest.approx(transform.rotation, abs=0.04)
        assert snapped.translation == pytest.approx(transform.translation, abs=1)
        assert search.snap_to_stable_pose(tilted, STRICT_STABLE_COSINE, require_contact=True)
        assert not search.snap_to_stable_pose(floating, STRICT_STABLE_COSINE, require_contact=True)
        assert not search.snap_to_stable_pose(tilted, np.cos(np.radians(8)), require_contact=False)


@pytest.mark.parametrize("implementation", [CompiledSearch, ReferenceSearch])
def test_an_approximately_symmetric_pose_of_a_verified_one_costs_no_icp(pocket, implementation):
    located, search = list(list_located_poses(pocket, 10)), implementation(pocket, SET_FUNCTIONS)
    assert len(located) >= 9
    for context, pose in located:
        transform = search.load_pose(context, pose)
        assert search.begin_hypotheses() and len(context.model.search_symmetries) == 4
        work_count = search.add_hypothesis(transform)
        for rotation in context.model.search_symmetries:
            assert search.evaluate_hypothesis(transform.rotate(rotation)) == work_count > 0
        asymmetric_rotation = build_axis_rotations(np.array([0.6, 0.8, 0]), np.radians([50]))[0].astype(np.float32)
        assert search.evaluate_hypothesis(transform.rotate(asymmetric_rotation)) > work_count
