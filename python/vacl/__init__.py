"""vacl compiles a CAD model and a depth sensor into minimum-cost C."""

from vacl.api import compile, load
from vacl.calibration.sensor import calibrate
from vacl.firmware.geons import GeonFirmware
from vacl.firmware.parts import Firmware
from vacl.io.frames import mask_frame, read_frame
from vacl.io.grey_images import read_grey
from vacl.results.matches import Match
from vacl.results.poses import Pose, View
from vacl.solving import solve
from vacl_codegen.errors import BudgetError, CheckError, InputError, VaclError
from vacl_codegen.ir.status import Status

__all__ = [
    "BudgetError",
    "CheckError",
    "Firmware",
    "GeonFirmware",
    "InputError",
    "Match",
    "Pose",
    "Status",
    "VaclError",
    "View",
    "calibrate",
    "compile",
    "load",
    "mask_frame",
    "read_frame",
    "read_grey",
    "solve",
]
