"""Poses relative to the frame of the moments, and the few that represent all the views of a leaf."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.spatial.transform import Rotation

from vacl_codegen.arrays import Floats, Ints

# Refinement converges to the true pose from about this angle.
BASIN_DEG = 22.0
# Trees are trained on a codebook of rotations this far apart.
CODEBOOK_DEG = 15.0
CODEBOOK_VIEWS = 30_000
LABELS_PER_VIEW = 4
COVERED_VIEWS = 500
MAX_LEAF_ROTATIONS = 16  # rotations for one leaf
MAX_PER_LEAF = 48
LIKELY_FRACTION = 0.993


def _compute_half_angle_cosine(degrees: float) -> float:
    return float(np.cos(np.radians(degrees) / 2))


@dataclass(frozen=True)
class RelativePoses:
    """For each view, the pose of the moments' frame in the model."""

    quaternions: Floats  # (n, 4)
    centroids: Floats  # (n, 3) in mm
    symmetries: Floats  # (k, 3, 3): the model's symmetries, with a continuous one sampled in small steps

    def __getitem__(self, views: Ints | slice) -> RelativePoses:
        return RelativePoses(self.quaternions[views], self.centroids[views], self.symmetries)

    def compute_symmetry_products(self) -> Floats:
        """(k, 4, 4): for each symmetry, the matrix that maps a quaternion to its equivalent."""
        x, y, z, w = Rotation.from_matrix(self.symmetries).as_quat().T
        rows = [[w, -z, y, x], [z, w, -x, y], [-y, x, w, z], [-x, -y, -z, w]]
        return np.ascontiguousarray(np.transpose(rows, (2, 0, 1)), np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _compute_similarities(quaternion: Floats, products: Floats, columns: Floats, out: Floats) -> None:
    """The cosine of half the angle to each of (4, n) `columns`, from the nearest equivalent of `quaternion`."""
    out[:] = 0
    for m in products:
        x, y, z, w = quaternion[0], quaternion[1], quaternion[2], quaternion[3]
        a, b = (
            m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3] * w,
            m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3] * w,
        )
        c, d = (
            m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3] * w,
            m[3, 0] * x + m[3, 1] * y + m[3, 2] * z + m[3, 3] * w,
        )
        for i in range(len(out)):
            out[i] = max(out[i], abs(a * columns[0, i] + b * columns[1, i] + c * columns[2, i] + d * columns[3, i]))


@njit(cache=True, nogil=True)
def _assign_labels(quaternions: Floats, products: Floats, spacing: float, min_similarity: float) -> Ints:
    codebook, size = np.empty((4, CODEBOOK_VIEWS), np.float32), 0
    similarities, ranked = np.empty(CODEBOOK_VIEWS, np.float32), np.empty(LABELS_PER_VIEW, np.float32)
    for quaternion in quaternions[:CODEBOOK_VIEWS]:
        _compute_similarities(quaternion, products, codebook, similarities[:size])
        if size == 0 or similarities[:size].max() < spacing:
            codebook[:, size] = quaternion
            size += 1
    labels = np.full((len(quaternions), LABELS_PER_VIEW), -1, np.int32)
    for view in range(len(quaternions)):
        _compute_similarities(quaternions[view], products, codebook, similarities[:size])
        ranked[:] = min_similarity
        for codeword in range(size):
            index = LABELS_PER_VIEW - 1
            if similarities[codeword] > ranked[index]:
                while index > 0 and similarities[codeword] > ranked[index - 1]:
                    ranked[index], labels[view, index] = ranked[index - 1], labels[view, index - 1]
                    index -= 1
                ranked[index], labels[view, index] = similarities[codeword], codeword
        if labels[view, 0] < 0:
            labels[view, 0] = np.argmax(similarities[:size])
    return labels


def label_rotations(relative_poses: RelativePoses) -> Ints:
    """(views, 4): the codebook rotations that converge to each view's pose, nearest first, padded with -1."""
    cosines = _compute_half_angle_cosine(CODEBOOK_DEG), _compute_half_angle_cosine(BASIN_DEG)
    return _assign_labels(relative_poses.quaternions, relative_poses.compute_symmetry_products(), *cosines)


@njit(cache=True, nogil=True)
def _compute_greedy_cover(quaternions: Floats, products: Floats, min_similarity: float) -> Ints:
    """Greedy cover: for each view, the first-chosen group that it is in, or -1 past the last."""
    count, columns = len(quaternions), np.ascontiguousarray(quaternions.T)
    similarities = np.empty((count, count), np.float32)
    for view in range(count):
        _compute_similarities(quaternions[view], products, columns, similarities[view])
    near = similarities > min_similarity
    group, gains = np.full(count, -1), near.sum(axis=1)
    for index in range(MAX_PER_LEAF):
        leader = np.argmax(gains)
        for view in range(count):
            if near[leader, view] and group[view] < 0:
                group[view] = index
                gains -= near[view]
    return group


@dataclass(frozen=True)
class LeafPoses:
    quaternions: Floats  # (k, 4), the likeliest first
    centroids: Floats  # (k, 3)
    view_fraction: float  # of the leaf's views that are of this part
    likely_count: int  # how many of them cover nearly all the views


def choose_leaf_poses(relative_poses: RelativePoses, view_fraction: float) -> LeafPoses:
    if view_fraction == 0:
        return LeafPoses(np.zeros((0, 4)), np.zeros((0, 3)), 0, 0)
    relative_poses = relative_poses[:COVERED_VIEWS]
    products = relative_poses.compute_symmetry_products()
    group = _compute_greedy_cover(relative_poses.quaternions, products, _compute_half_angle_cosine(BASIN_DEG))
    quaternions, centroids = [], []
    for index in range(group.max() + 1):
        group_poses = relative_poses[np.flatnonzero(group == index)]
        equivalents = np.einsum("kij,nj->nki", products, group_poses.quaternions)
        similarities = equivalents @ group_poses.quaternions[0]
        rows, nearest = np.arange(len(equivalents)), np.argmax(np.abs(similarities), axis=1)
        quaternions.append(np.sign(similarities[rows, nearest]) @ equivalents[rows, nearest])
        centroids.append(np.einsum("nij,nj->i", relative_poses.symmetries[nearest], group_poses.centroids) / len(rows))
    covered = np.cumsum(np.bincount(group[group >= 0]))
    likely_count = min(int(np.searchsorted(covered, LIKELY_FRACTION * len(group))) + 1, len(covered))
    return LeafPoses(np.array(quaternions), np.array(centroids), view_fraction, likely_count)


@njit(cache=True, nogil=True)
def count_covering_poses(upper: Ints, leaves: Ints, labels: Ints, views: Ints) -> tuple[Ints, Ints, Ints]:
    """For each node of a trained tree: its views, about how many rotations cover them, and how many cover only one."""
    sizes = np.zeros(len(upper) + 1, np.int32)
    for view in views:
        sizes[leaves[view] + 1] += 1
    starts = np.cumsum(sizes)
    filled, ordered = starts.copy(), np.empty((len(views), labels.shape[1]), np.int32)
    for view in views:
        for k in range(labels.shape[1]):
            ordered[filled[leaves[view]], k] = labels[view, k]
        filled[leaves[view]] += 1
    last = np.arange(len(upper))
    counts, covers, singletons = np.zeros((3, len(upper)), np.int32)
    votes, uses = np.zeros((2, labels.max() + 2), np.int32)  # the last entry takes the padding
    for node in range(len(upper) - 1, -1, -1):
        if upper[node] >= 0:
            last[node] = last[upper[node]]
        counts[node] = starts[last[node] + 1] - starts[node]
        lower, higher = node + 1, upper[node]
        # Such a node is too expensive to be a leaf, or has all its views on one side, so the sum suffices.
        if higher >= 0 and (
            max(covers[lower], covers[higher]) > MAX_LEAF_ROTATIONS or min(counts[lower], counts[higher]) == 0
        ):
            covers[node], singletons[node] = covers[lower] + covers[higher], singletons[lower] + singletons[higher]
            continue
        rows = ordered[starts[node] : starts[last[node] + 1]]
        for label in rows.ravel():
            votes[label] += 1
        votes[-1] = 0
        for row in rows:
            best = row[0]
            for label in row:
                # A rotation that is already in use adds no cost.
                if (uses[label] > 0, votes[label]) > (uses[best] > 0, votes[best]):
                    best = label
            uses[best] += 1
            covers[node] += uses[best] == 1
            singletons[node] += (uses[best] == 1) - (uses[best] == 2)
        for label in rows.ravel():
            votes[label] = uses[label] = 0
    return counts, covers, singletons
