"""Reference implementation of core/division.c."""

from typing import SupportsInt


def divide_saturated(value: SupportsInt, divisor: SupportsInt) -> int:
    value, divisor = int(value), int(divisor)
    return min(abs(value) // divisor, 2**31 - 1) * (-1 if value < 0 else 1) if divisor > 0 else 0
