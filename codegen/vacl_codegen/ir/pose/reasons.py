"""Why a pose is flagged. The C macros VACL_REASON_* are written from this."""

from enum import IntFlag


class Reason(IntFlag):
    SYMMETRY = 1
    OCCLUSION = 2
    SCALE = 4
    UNCONSTRAINED = 8
    OTHER_MODEL = 16
    SHAPE = 32
    RESIDUAL = 64

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


_DESCRIPTIONS = {
    Reason.SYMMETRY: "the frame does not show what distinguishes this pose from another pose of the part",
    Reason.OCCLUSION: "another object or the frame's edge occludes too much of the part",
    Reason.SCALE: "the object is larger or smaller than the model, or the intrinsics or depth unit are wrong",
    Reason.UNCONSTRAINED: "the visible surfaces leave a direction of motion unconstrained",
    Reason.OTHER_MODEL: "another compiled model explains the frame too",
    Reason.SHAPE: "a region of the frame contradicts the model: surface is missing, or there is more",
    Reason.RESIDUAL: "the mean residual is one at which incorrect poses occur",
}


def list_reason_names(bits: int) -> tuple[str, ...]:
    return tuple(str(reason.name).lower() for reason in Reason(bits)) if bits else ()
