"""Reference implementation of core/fixed_point.c, on Python's integers."""

from collections.abc import Iterable

ONE = 1 << 24


def wrap_int32(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


def dot_q24(a: Iterable[int], b: Iterable[int]) -> int:
    return wrap_int32(sum(wrap_int32(x) * wrap_int32(y) for x, y in zip(a, b, strict=True)) >> 24)


def mul_q24(a: int, *factors: int) -> int:
    for factor in factors:
        a = dot_q24([a], [factor])
    return a


def mul_add_q24(a: int, b: int, c: int, d: int) -> int:
    return dot_q24([a, c], [b, d])


def compute_reciprocal(a: int) -> int:
    return 2**31 // max(a >> 10, 256) << 7


def compute_sqrt(a: int) -> int:
    square, shift = wrap_int32(a), 0
    if square <= 0:
        return 0
    while square < 1 << 28:
        square, shift = square << 4, shift + 2
    estimate = (square >> 16) + 14000
    for _ in range(3):
        estimate = (estimate + square // estimate) >> 1
    return estimate << 12 >> shift
