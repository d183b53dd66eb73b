"""Units of length that users may specify."""

from typing import Literal

Unit = Literal["mm", "cm", "m", "in"]

MM_PER_UNIT: dict[Unit, float] = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
