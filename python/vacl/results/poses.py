"""The result types of classify, locate and track."""

from functools import cache
from typing import NamedTuple

from vacl_codegen.arrays import Floats
from vacl_codegen.ir.abi import PoseEstimate
from vacl_codegen.ir.pose.reasons import list_reason_names
from vacl_codegen.ir.status import Status

STATUSES = tuple(Status)


class View(NamedTuple):
    status: Status
    aspect: int | None  # the most probable; None unless the status is OK
    candidates: tuple[int, ...]  # all aspects remaining at the leaf, most probable first


class Pose(NamedTuple):
    """p_cam = R @ p_cad + t, in mm."""

    name: str
    aspect: int | None  # None outside the range of views compiled for
    R: Floats
    t: Floats
    score: float  # 0.5 for the worst accepted hypothesis, up to 1
    ambiguous: bool  # flagged, for `reasons`: do not act on it
    resting: int | None = None  # on a table: the index of its stable pose in the part's `rests`
    next_view: Floats | None = None  # if ambiguous: a unit vector from the part to the proposed camera position
    reasons: tuple[str, ...] = ()  # symmetry, occlusion, scale, unconstrained, other_model, shape or residual
    # These are None from a directory of format 2.
    visible_fraction: float | None = None  # of the surface that faces the camera
    position_stddev_mm: float | None = None  # expected root mean square error of the part's centre
    rotation_stddev_deg: float | None = None


class FrameResult(NamedTuple):
    status: Status  # of locate, or of classify where there is none
    view: View
    poses: list[Pose]


@cache
def convert_view(status: int, candidates: tuple[int, ...]) -> View:
    """Cached, because a tree has few leaves and building a View takes a tenth of the time of `classify`."""
    return View(STATUSES[status], candidates[0] if candidates else None, candidates)


def convert_pose(name: str, estimate: PoseEstimate, next_view: Floats | None) -> Pose:
    return Pose(name, *estimate[:6], next_view, list_reason_names(estimate.reasons), *estimate[8:])
