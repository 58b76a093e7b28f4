"""Checks on the options of any command."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from inspect import signature
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from secateur.errors import InputError

Names: TypeAlias = str | Sequence[str] | None
Labels: TypeAlias = Names | Mapping[str, str]

_EXACT_ONLY = ("property", "properties", "label", "best", "horizon")
_EXACTLY = " Give --measure or, if it has a transition table, name it gym:ID to check it exactly."


def flag(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def listed(texts: Labels) -> Sequence[str]:
    """An option that may be repeated, as the command line would give it."""
    if isinstance(texts, Mapping):
        return [f"{name}={text}" for name, text in texts.items()]
    return [texts] if isinstance(texts, str) else texts or ()


def require_whole(least: int, most: int = 2**62, **options: object) -> None:
    for name, value in options.items():
        if not (isinstance(value, int | np.integer) and least <= value <= most):
            span = f"from {least} to {most:,}" if most < 2**62 else f"from {least} up"
            raise InputError(f"{flag(name)} must be a whole number {span}, not {value!r}")


def require_number(**options: object) -> None:
    for name, value in options.items():
        if not (isinstance(value, Real) and float(value) >= 0):
            raise InputError(f"{flag(name)} must be a number from 0 up, not {value!r}")


def require_rate(learning_rate: float) -> None:
    if not 0 < learning_rate <= 1:
        raise InputError(f"--learning-rate must be above 0 and at most 1, not {learning_rate}")


def options_of(
    function: Callable[..., object], owner: str, given: Mapping[str, Any]
) -> Mapping[str, Any]:
    """The given options, if the function takes them all."""
    for name in given:
        if name not in signature(function).parameters:
            raise InputError(f"{flag(name)} is not an option of {owner}")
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


def given_to(
    command: Callable[..., object], arguments: Sequence[object], keywords: Mapping[str, object]
) -> dict[str, Any]:
    """The options of one call by their names, with numpy's numbers as Python's."""
    named = dict(zip(signature(command).parameters, arguments, strict=False)) | {**keywords}
    return {
        key: part.tolist() if isinstance(part, np.ndarray | np.generic) else part
        for key, part in only_given(named).items()
    }


def picked(options: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: options.get(key) for key in keys}


def refuse_options(options: Mapping[str, object], taken: Collection[str], what: str) -> None:
    for key in sorted(only_given(options).keys() - set(taken)):
        raise InputError(f"{flag(key)} is not for {what}.{_EXACTLY * (key in _EXACT_ONLY)}")
