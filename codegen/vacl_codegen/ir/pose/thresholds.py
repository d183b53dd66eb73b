"""The verifier's calibrated thresholds. The C struct vacl_thresholds is written from this."""

from typing import NamedTuple

UNLIMITED = 1e9
VIOLATION_WEIGHT = 2.0


class Thresholds(NamedTuple):
    max_cost: float = 0.4
    max_unflagged_cost: float = UNLIMITED
    early_exit_cost: float = 0.06
    margin: float = 4.0
    max_corner_variance: float = UNLIMITED
    max_scale_error: float = UNLIMITED
    max_edge_cost: float = UNLIMITED
    max_absent_edges: float = UNLIMITED
    min_detail_lead: float = 0.0
    missing_weight: float = VIOLATION_WEIGHT
    missing_patch_step: float = 0.0
    max_clutter_cost: float = 0.0
    position_variance_scale: float = 1.0
    position_variance_floor: float = 0.0
    rotation_variance_scale: float = 1.0
    rotation_variance_floor: float = 0.0


THRESHOLD_DESCRIPTIONS = {
    "max_cost": "of an accepted pose",
    "max_unflagged_cost": "over it, VACL_REASON_RESIDUAL",
    "early_exit_cost": "under it, unlikely hypotheses are not tried",
    "margin": "in outliers, by which a competing hypothesis must trail",
    "max_corner_variance": "over it, VACL_REASON_UNCONSTRAINED",
    "max_scale_error": "over it, VACL_REASON_SCALE",
    "max_edge_cost": "over it, VACL_REASON_SHAPE",
    "max_absent_edges": "over it, VACL_REASON_SHAPE",
    "min_detail_lead": "under it, VACL_REASON_SYMMETRY",
    "missing_weight": "in the cost, of a surfel with missing depth; 2 is that of a free-space violation",
    "missing_patch_step": "pixels between the samples of a patch of missing depth that contradicts a pose; 0 for none",
    "max_clutter_cost": "of a pose that the scan accepts; 0 if the model is not searched for in clutter",
    "position_variance_scale": "from the normal equations' variance to the actual one",
    "position_variance_floor": "added to that, in squared voxels",
    "rotation_variance_scale": "from the normal equations' rotation variance to the actual one",
    "rotation_variance_floor": "added to that, in squared radians",
}
