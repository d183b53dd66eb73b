"""The status that an entry point returns for a frame. The C enum is generated from this."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    EMPTY = 1
    CLIPPED = 2
    CLUTTERED = 3
    NO_FIT = 4
    NO_PLANE = 5
    SATURATED = 6
    CROWDED = 7
    AGAIN = 8
    MOVED = 9
    TORN = 10

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Status.OK: "the answer is valid",
    Status.EMPTY: "nothing is in the distance range",
    Status.CLIPPED: "the frame's edge cuts what is in range",
    Status.CLUTTERED: "what is in range is larger than the part",
    Status.NO_FIT: "what is in range does not match the part",
    Status.NO_PLANE: "no table is in view",
    Status.SATURATED: "most samples are at their greatest value",
    Status.CROWDED: "there are more objects on the table than the workspace holds; those that it held were tried",
    Status.AGAIN: "a stream needs another pass",
    Status.MOVED: "the part moved between a stream's passes",
    Status.TORN: "a stream's pass had more or fewer rows than a frame",
}
