"""Checks on the options of any command."""

import re
from collections.abc import Callable, Collection, Mapping
from inspect import signature
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from secateur.errors import InputError

_EXACTLY = " Give --measure or, if it has a transition table, name it gym:ID to check it exactly."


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


def read_step(
    at: str | tuple[int, int] | None, episodes: int, max_steps: int
) -> tuple[int, int] | None:
    if at is None:
        return None
    parts = at.split(":") if isinstance(at, str) else [str(part) for part in at]
    numbers = [int(part) for part in parts if part.isdecimal()]
    if not (len(numbers) == len(parts) == 2 and numbers[0] < episodes and numbers[1] < max_steps):
        raise InputError(
            f"--at takes EPISODE:STEP, from 0:0 to {episodes - 1}:{max_steps - 1}, not {at}"
        )
    return numbers[0], numbers[1]


def is_game(env: object) -> bool:
    """An older id of one counts too, so that it is told the new one."""
    return isinstance(env, str) and bool(
        re.match(r"(gym:)?(ALE/|\w+(NoFrameskip|Deterministic)-v)", env)
    )


def wants_estimates(model: object, measure: object) -> bool:
    """A Gymnasium id without `gym:` can only be meant to be simulated."""
    named = isinstance(model, str) and re.fullmatch(r"(?!gym:|zoo:)[\w./:-]+-v\d+", model)
    return measure is not None or is_game(model) or (bool(named) and not Path(str(model)).exists())


def only_given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: part for key, part in options.items() if part is not None and part is not False}


def refuse_options(options: Mapping[str, object], taken: Collection[str], what: str) -> None:
    for key in sorted(only_given(options).keys() - set(taken)):
        advice = _EXACTLY if key in ("property", "properties", "label", "best", "horizon") else ""
        raise InputError(f"--{key.replace('_', '-')} is not for {what}.{advice}")
