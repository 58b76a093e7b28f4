"""What PRISM's arithmetic operators mean, written once.

`calculate` runs as it stands on fractions, where constants are folded and thresholds are settled,
and is compiled for doubles in the interpreter. An undefined result is NaN.
"""

import math
from enum import IntEnum
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

Number: TypeAlias = int | Fraction | float

LARGEST_INTEGER = 2**53  # Up to here, a double holds every integer.
_EXACT_BITS = 4096


class Op(IntEnum):
    LESS = 0
    AT_MOST = 1
    EQUAL = 2
    ADD = 3
    SUBTRACT = 4
    MULTIPLY = 5
    DIVIDE = 6
    MIN = 7
    MAX = 8
    POWER = 9
    LOG = 10
    # From here to CEIL the result is an integer, and NaN is an error.
    INTEGER_POWER = 11
    MOD = 12
    FLOOR = 13
    CEIL = 14
    NOT = 15
    AND = 16
    OR = 17
    IF = 18


def calculate(op: int, a: Any, b: Any) -> Any:
    """Apply an operator from ADD to CEIL. FLOOR and CEIL ignore `b`."""
    if op == Op.ADD:
        return a + b
    if op == Op.SUBTRACT:
        return a - b
    if op == Op.MULTIPLY:
        return a * b
    if op == Op.DIVIDE:
        return a / b
    if op == Op.MIN:
        return a if a <= b or a != a else b
    if op == Op.MAX:
        return a if a >= b or a != a else b
    if op == Op.POWER:
        return a**b
    if op == Op.LOG:
        return np.log(float(a)) / np.log(float(b))
    if not abs(a) < LARGEST_INTEGER:
        return math.nan
    if op == Op.INTEGER_POWER:
        return a**b if b >= 0 and abs(a**b) < LARGEST_INTEGER else math.nan
    if op == Op.MOD:
        return int(a) % int(b) if 0 < b < LARGEST_INTEGER else math.nan
    return math.floor(a) if op == Op.FLOOR else math.ceil(a)


def compare(op: int, a: Any, b: Any) -> Any:
    """Apply LESS, AT_MOST or EQUAL, to numbers or to arrays."""
    if op == Op.EQUAL:
        return a == b
    return a < b if op == Op.LESS else a <= b


def calculate_exactly(op: int, a: Number, b: Number) -> Number:
    """A fraction where the result is rational and of a sane size, or else a double."""
    if not (isinstance(a, float) or isinstance(b, float)) and _is_rational(op, a, b):
        result: Number = calculate(op, Fraction(a) if op in (Op.DIVIDE, Op.POWER) else a, b)
        return result
    with np.errstate(all="ignore"):
        return float(calculate(op, np.float64(to_double(a)), np.float64(to_double(b))))


def _is_rational(op: int, a: int | Fraction, b: int | Fraction) -> bool:
    bits = max(a.numerator.bit_length(), a.denominator.bit_length())
    if op in (Op.POWER, Op.INTEGER_POWER):
        return b.denominator == 1 and bits * abs(b.numerator) < _EXACT_BITS and (a != 0 or b >= 0)
    return op != Op.LOG and (op != Op.DIVIDE or b != 0)


def to_double(number: Number) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def within_reason(number: Number) -> Number:
    """A double in place of a fraction that repeated products have made enormous."""
    if isinstance(number, float):
        return number
    bits = number.numerator.bit_length() + number.denominator.bit_length()
    # Python refuses to print an integer of over 4,300 digits.
    return number if bits < 3 * _EXACT_BITS else to_double(number)


@lru_cache(1024)
def simple_fraction(number: float) -> Fraction:
    """What a double stands for: 1/3 for 0.33333333333333337, or else itself."""
    simple = Fraction(number).limit_denominator(10**6)
    return simple if abs(simple - number) <= 1e-15 * abs(number) else Fraction(number)
