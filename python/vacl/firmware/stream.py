"""Runs a directory compiled for row streaming on the host."""

from typing import NoReturn

from numpy.typing import ArrayLike

from vacl.firmware.parts import Firmware
from vacl.io.frames import convert_to_frame
from vacl_codegen.errors import InputError


class StreamFirmware(Firmware):
    """`classify` pushes the frame's rows through the generated C, for as many passes as it requests."""

    def passes(self, frame: ArrayLike) -> int:
        """Returns the number of passes that `frame` requires."""
        calls = self._classify_calls
        return calls.count_passes(calls.classify(convert_to_frame(frame, self.sensor)).work)

    @property
    def _locate_calls(self) -> NoReturn:
        raise InputError(
            f"{self.directory} was compiled for row streaming, and a pose needs the whole frame: "
            "compile without --stream or --target datacube"
        )
