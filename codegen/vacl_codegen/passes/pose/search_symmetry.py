"""The group under which the firmware merges hypotheses, and within which it chooses a pose by small details."""

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.symmetry import Symmetry
from vacl_codegen.passes.pose.resolution import Resolution
from vacl_codegen.passes.pose.sdf_model import SdfModel

MAX_DETAIL_FRACTION = 0.15
MIN_SPINS = 8  # with fewer, as for a hex head, every pose is a neighbor of the best, and ICP finds the angle
SPIN_STEP_DIAMETERS = 0.05  # the displacement of the rim between adjacent poses about an axis of revolution


def _count_spins(part: Part, model: SdfModel) -> tuple[int, int]:
    """The order of the true symmetry about the model's z axis, and the steps that span one period of it."""
    order = int(np.sum(model.list_rotations(part.symmetry, 1)[:, 2, 2] > 0))
    radius = np.linalg.norm(model.samples.mesh.vertices[:, :2], axis=1).max() * model.voxel_mm
    return order, int(np.ceil(2 * np.pi * radius / (SPIN_STEP_DIAMETERS * part.diameter) / order))


def choose_search_symmetry(part: Part, model: SdfModel, resolution: Resolution) -> Symmetry:
    """The approximate symmetry if, apart from small details, it holds within the noise; else the true one."""
    if part.approximate_symmetry.order <= part.symmetry.order or len(part.approximate_symmetry.axes) == 3:
        return part.symmetry
    if len(part.approximate_symmetry.axes) > len(part.symmetry.axes) and _count_spins(part, model)[1] < MIN_SPINS:
        return part.symmetry
    points = model.samples.points[model.visible[:2000]]
    transformed_points = points @ model.list_rotations(part.approximate_symmetry, 7).transpose(0, 2, 1)
    distances = np.abs(model.interpolate_sdf(transformed_points) - model.interpolate_sdf(points))
    differing = np.mean(distances > max(0.6 * resolution.noise, 0.35), axis=1).max()
    return part.approximate_symmetry if differing <= MAX_DETAIL_FRACTION else part.symmetry


def list_detail_rotations(part: Part, model: SdfModel, search: Symmetry) -> tuple[Floats, int]:
    """One rotation of `search` for each pose that the true symmetry leaves distinct, the identity first. They come in
    runs that go once round an axis of revolution; the second result is their length."""
    true_rotations, flips = model.list_rotations(part.symmetry, 1), model.list_rotations(search, 1)
    if len(search.axes) == len(part.symmetry.axes) == 0:
        distinct = list[Floats]()
        for rotation in flips:
            if all(np.einsum("kij,ij->k", true_rotations @ rotation, other).max() < 2.998 for other in distinct):
                distinct.append(rotation)
        return np.array(distinct), 1
    keeps_axis = true_rotations[:, 2, 2] > 0
    flips = flips if keeps_axis.all() else flips[:1]
    if len(part.symmetry.axes):
        return flips, 1
    order, count = _count_spins(part, model)
    spins = model.axes @ search.list_axial_rotations(count * order)[:count] @ model.axes.T
    return (spins @ flips[:, None]).reshape(-1, 3, 3), count
