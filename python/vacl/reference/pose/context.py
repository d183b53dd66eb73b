"""Reference implementation of pose/context.c, and of the structs in pose/vacl_workspace.h."""

from dataclasses import dataclass
from types import SimpleNamespace

from vacl.reference.part_mask import Result
from vacl.reference.pose.algebra import Array, F, multiply_matrices, rotate_vector
from vacl.reference.pose.point_cloud import Cloud
from vacl_codegen.arrays import Frame
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.pose.model_fields import ModelParameters
from vacl_codegen.ir.pose.thresholds import Thresholds


def load_model(part: int, parameters: ModelParameters, constants: Constants) -> SimpleNamespace:
    """vacl_model. Integers are Python's, which unlike NumPy's leave float32 arithmetic in float32."""
    fields = {
        name: value.item() if value.shape == () and value.dtype.kind == "i" else value[()]
        for name, value in parameters.items()
    }
    return SimpleNamespace(
        **fields | {"part": part, "constants": constants, "thresholds": Thresholds(*parameters["thresholds"])}
    )


@dataclass
class Transform:
    rotation: Array
    translation: Array

    def copy(self) -> Transform:
        return Transform(self.rotation, self.translation)

    def rotate(self, rotation: Array) -> Transform:
        return Transform(multiply_matrices(rotation, self.rotation), rotate_vector(rotation, self.translation))


@dataclass
class Hypothesis:
    transform: Transform
    cost: Array = 0
    accumulated_cost: Array = 0
    position_variance: Array = 0
    rotation_variance: Array = 0
    corner_variance: Array = 0
    detail_lead: Array = 1e9
    visible_fraction: Array = 0
    reasons: int = 0


@dataclass
class WorkCounter:
    count: int = 0


@dataclass
class Context:
    """One model, and one cloud of the frame."""

    model: SimpleNamespace
    cloud: Cloud
    work: WorkCounter
    is_segmented: bool = True

    @property
    def frame(self) -> Frame:
        return self.cloud.frame

    @property
    def roi(self) -> Result:
        return self.cloud.part

    def compute_model_center(self, transform: Transform) -> Array:
        return self.cloud.origin - rotate_vector(transform.rotation.T, transform.translation)


def clamp_to_range(value: Array, high: Array) -> Array:
    return F(min(value, high)) if value > 0 else F(0)
