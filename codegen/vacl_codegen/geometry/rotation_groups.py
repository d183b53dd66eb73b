"""Builds finite rotation groups, as (n, 3, 3) arrays with the identity first."""

import numpy as np
from scipy.spatial.transform import Rotation

from vacl_codegen.arrays import Floats
from vacl_codegen.geometry.symmetry import build_axis_rotations

MAX_ORDER = 180  # of one axis
MAX_POLYHEDRAL_SIZE = 60
MIN_PARALLEL_COSINE = np.cos(np.radians(2))
# None of these is a multiple of the step angle of a low-order symmetry.
GENERIC_ANGLES = np.radians([137.5, 52.5, 85.0, 32.5, 170.0, 20.1])


def build_cyclic_group(axis: Floats, order: int) -> Floats:
    return build_axis_rotations(axis, np.arange(order) * 2 * np.pi / order)


def build_flip(axis: Floats, direction: Floats) -> Floats:
    """(3, 3): the 180-degree rotation about the component of `direction` that is perpendicular to `axis`."""
    direction = direction - (direction @ axis) * axis
    return np.asarray(2 * np.outer(direction, direction) / (direction @ direction) - np.eye(3))


def extend_group(group: Floats, generator: Floats) -> Floats | None:
    """The exact group nearest to that generated, or None if it has over MAX_POLYHEDRAL_SIZE elements."""
    elements, factors = list(group), np.array([*group[1:], generator])
    for element in elements:
        for product in element @ factors:
            if (np.einsum("nij,ij->n", np.array(elements), product).max() - 1) / 2 < np.cos(np.radians(4)):
                elements.append(product)
        if len(elements) > MAX_POLYHEDRAL_SIZE:
            return None
    rotations = np.array(elements)
    products = np.einsum("aij,bjk,cik->abc", rotations, rotations, rotations, optimize=True).argmax(axis=2)
    # Averaging g = (g h) h^-1 over h converges quadratically to an exact representation.
    for _ in range(3):
        left, _, right = np.linalg.svd(np.einsum("abij,bkj->aik", rotations[products], rotations))
        rotations = left @ right
    return np.vstack([np.eye(3)[None], rotations[1:]])


def list_distinct_axes(directions: Floats) -> Floats:
    """(n, 3) unit vectors, without those that are zero or parallel to an earlier one."""
    axes: list[Floats] = []
    for direction in directions[np.linalg.norm(directions, axis=1) > 1e-9]:
        axis = direction / np.linalg.norm(direction)
        if all(abs(axis @ other) < MIN_PARALLEL_COSINE for other in axes):
            axes.append(axis)
    return np.reshape(axes, (-1, 3))


def list_group_axes(group: Floats) -> Floats:
    """(n, 3), the axis of the highest order first."""
    vectors = Rotation.from_matrix(group).as_rotvec()
    return list_distinct_axes(vectors[np.argsort(np.linalg.norm(vectors, axis=1).round(6), kind="stable")])
