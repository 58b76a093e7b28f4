"""Checks on the options of any command."""

from collections.abc import Callable, Mapping
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np

from secateur.errors import InputError


def require_whole(least: int, most: int = 2**62, **options: object) -> None:
    for name, value in options.items():
        if not (isinstance(value, int | np.integer) and least <= value <= most):
            flag, end = name.replace("_", "-"), f" to {most:,}" if most < 2**62 else " up"
            raise InputError(f"--{flag} must be a whole number from {least}{end}, not {value!r}")


def require_number(**options: object) -> None:
    for name, value in options.items():
        if not (isinstance(value, Real) and float(value) >= 0):
            raise InputError(f"--{name} must be a number from 0 up, not {value!r}")


def require_rate(learning_rate: float) -> None:
    if not 0 < learning_rate <= 1:
        raise InputError(f"--learning-rate must be above 0 and at most 1, not {learning_rate}")


def options_of(
    function: Callable[..., object], owner: str, given: Mapping[str, Any]
) -> Mapping[str, Any]:
    """The given options, if the function takes them all."""
    for name in given:
        if name not in signature(function).parameters:
            raise InputError(f"--{name.replace('_', '-')} is not an option of {owner}")
    return given
