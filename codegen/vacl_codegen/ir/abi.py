"""The results of the generated C, as Python types."""

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from vacl_codegen.arrays import Floats, Ints

type Records = NDArray[Any]  # C structs, in a structured dtype

MAX_POSES, MAX_MATCHES = 16, 8
POISON_BYTE = b"\x5a"  # fills a workspace, to expose reads of results that were never computed


class PoseEstimate(NamedTuple):
    aspect: int | None
    R: Floats
    t: Floats
    score: float
    ambiguous: bool
    resting: int | None = None
    part: int = 0
    reasons: int = 0
    visible_fraction: float | None = None
    position_stddev_mm: float | None = None
    rotation_stddev_deg: float | None = None


class PoseLayout:
    """Converts between PoseEstimate and vacl_pose. The fields that `c_dtype` lacks must be PoseEstimate's last."""

    def __init__(self, c_dtype: np.dtype[Any]) -> None:
        c_fields: Any = c_dtype.fields
        names = [name for name in PoseEstimate._fields if name in c_fields]
        layout: Any = {
            "names": names,
            "formats": [(c_dtype[name].base, (3, 3)) if name == "R" else c_dtype[name] for name in names],
            "offsets": [c_fields[name][1] for name in names],
            "itemsize": c_dtype.itemsize,
        }
        self.dtype = np.dtype(layout)

    def unpack_poses(self, records: Records) -> list[PoseEstimate]:
        return [
            PoseEstimate(
                None if aspect < 0 else aspect,
                rotation.astype(float),
                translation.astype(float),
                score,
                bool(ambiguous),
                None if stable_pose < 0 else stable_pose,
                *other_fields,
            )
            for aspect, rotation, translation, score, ambiguous, stable_pose, *other_fields in records.tolist()
        ]

    def pack_pose(self, pose: PoseEstimate) -> Records:
        """One record, with only the fields that `track` and `next_view` read."""
        records = np.zeros(1, self.dtype)
        fields = -1, pose.R, pose.t, pose.score, pose.ambiguous, -1 if pose.resting is None else pose.resting, pose.part
        records[0] = fields + (0,) * (len(self.dtype) - len(fields))
        return records


class Call(Struct, frozen=True):
    """One call of a C function. Only the emulator measures its cost."""

    result: int
    instructions: int = 0
    stack_bytes: int = 0


class ClassifyResult(Struct, frozen=True):
    call: Call
    leaf: int
    candidates: tuple[int, ...]
    work: Ints  # the workspace after the call


class LocateResult(Struct, frozen=True):
    call: Call
    poses: list[PoseEstimate]
    work: Ints


class FindResult(Struct, frozen=True):
    call: Call
    matches: Records  # of vacl_match
    work: Records
