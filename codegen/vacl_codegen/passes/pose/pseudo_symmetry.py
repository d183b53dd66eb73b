"""Motions of a part that are not symmetries, but leave it nearly unchanged from some view directions."""

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry import cube_map
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.symmetry import Symmetry
from vacl_codegen.geometry.transforms import generate_uniform_directions
from vacl_codegen.passes.pose.sdf_model import SdfModel
from vacl_codegen.render.visibility import list_visible_points

MAX_PSEUDO_SYMMETRIES = 16
APPROXIMATE_SPINS = 12
VIEW_COUNT, POINTS_PER_VIEW = 1000, 64
# The maximum cost that an incorrect pose may add and still pass for an excellent fit, and for an acceptable one.
NEAR_MATCH_COST, WEAK_MATCH_COST = 0.06, 0.3
MAX_NEAR_MATCHES, MAX_WEAK_MATCHES = 2, 6  # from one view
BIN_SIDE = 6
# The mean square of the distance by which a rotation lifts points off the surface, over that by which it moves them.
DEGENERATE_RATIO, DEGENERATE_STEPS_DEG = 0.03, (16, -16)


def align_translation(model: SdfModel, matrix: Floats, translation: Floats) -> Floats:
    """The translation after which `matrix` maps the model most nearly onto itself."""
    positions = model.samples.points[model.surfel_indices] @ matrix.T
    solutions = [
        least_squares(
            lambda offset: model.interpolate_sdf(positions + offset), start, loss="arctan", f_scale=0.5, max_nfev=15
        )
        for start in (translation, model.box_center - matrix @ model.box_center)
    ]
    return np.asarray(min(solutions, key=lambda solution: solution.cost).x)


def _list_degenerate_rotations(model: SdfModel) -> list[tuple[Floats, Floats]]:
    """Small rotations about an axis round which the surface nearly slides on itself. ICP stops short along those."""
    positions, normals = model.samples.points[model.surfel_indices], model.samples.normals[model.surfel_indices]
    moments = np.cross(positions, normals)
    pivoting = np.linalg.lstsq(normals, moments)[0]
    lifts = moments - normals @ pivoting
    eigenvalues, axes = np.linalg.eigh(lifts.T @ lifts)
    if eigenvalues[0] > DEGENERATE_RATIO * np.sum((positions - positions.mean(axis=0)) ** 2):
        return []
    vectors = np.outer(np.radians(DEGENERATE_STEPS_DEG), axes[:, 0])
    return [(Rotation.from_rotvec(vector).as_matrix(), -pivoting @ vector) for vector in vectors]


def _list_candidates(part: Part, model: SdfModel, search: Symmetry) -> Floats:
    """(k, 12): a rotation and a translation. Approximate symmetries come first, then those of the part's box."""
    box_symmetries = [
        (each, model.box_center - each @ model.box_center) for each in Rotation.create_group("O").as_matrix()
    ]
    approximate = [(each, np.zeros(3)) for each in model.list_rotations(part.approximate_symmetry, APPROXIMATE_SPINS)]
    merged, distinct = model.list_rotations(search, 72), approximate[:1]
    degenerate = [] if len(part.approximate_symmetry.axes) else _list_degenerate_rotations(model)
    for rotation, translation in approximate + degenerate + box_symmetries:
        traces = np.einsum("kij,nij->kn", merged @ rotation, np.array([other for other, _ in distinct]))
        if traces.max() < 1 + 2 * np.cos(np.radians(10)) and len(search.axes) < 3:
            distinct.append((rotation, translation))
    return np.array([[*rotation.ravel(), *align_translation(model, rotation, start)] for rotation, start in distinct])


def _sample_evenly(pixel_counts: Ints) -> Ints:
    """POINTS_PER_VIEW of each view that has any."""
    count = pixel_counts[pixel_counts > 0, None]
    return np.ravel(np.cumsum(count, axis=0) - count + count * np.arange(POINTS_PER_VIEW) // POINTS_PER_VIEW)


def find_pseudo_symmetries(
    part: Part, model: SdfModel, search: Symmetry, sensor: Sensor, inlier_threshold: float, observed: Floats
) -> tuple[Floats, Ints]:
    """The motions outside `search`; and for each bin of view directions, a bit for each that is closely alike, then a
    bit for each that is loosely alike. `observed` are (k, 12) further candidates."""
    candidates, directions = (
        np.vstack([_list_candidates(part, model, search), observed]),
        generate_uniform_directions(VIEW_COUNT),
    )
    view, points = list_visible_points(part, directions, sensor.max_slope_deg, _sample_evenly)
    points = (points.reshape(-1, POINTS_PER_VIEW, 3) - part.center) @ model.axes.T / model.voxel_mm
    rays = -directions[view[::POINTS_PER_VIEW]] @ model.axes.T

    def compute_added_cost(rotation: Floats, translation: Floats) -> Floats:
        """By view: for points that the moved part lacks, and for those that it shows and the view lacks."""
        forward, backward = (
            np.minimum((model.interpolate_sdf(transformed_points) / inlier_threshold) ** 2, 1).mean(axis=1)
            for transformed_points in (points @ rotation.T + translation, (points - translation) @ rotation)
        )
        return np.asarray(forward + 0.5 * backward[np.argmax(rays @ rotation.T @ rays.T, axis=1)])

    added = np.array([compute_added_cost(each[:9].reshape(3, 3), each[9:]) for each in candidates])
    added = np.where(np.arange(len(added))[:, None] > 0, added - added[0], np.inf)  # the first is the identity
    rank = np.argsort(np.argsort(added, axis=0, kind="stable"), axis=0)
    is_similar = np.array(
        [(added < NEAR_MATCH_COST) & (rank < MAX_NEAR_MATCHES), (added < WEAK_MATCH_COST) & (rank < MAX_WEAK_MATCHES)]
    )
    uses = is_similar.sum(axis=(0, 2))
    chosen = np.argsort(-uses, kind="stable")[: np.clip(np.count_nonzero(uses), 1, MAX_PSEUDO_SYMMETRIES)]

    bits = ((1 << np.arange(len(chosen))) @ is_similar[:, chosen]).astype(np.uint16)
    table = np.zeros((6 * BIN_SIDE**2, 2), np.uint16)
    np.bitwise_or.at(table, cube_map.find_direction_bins(rays, BIN_SIDE), bits.T)
    return candidates[chosen], table
