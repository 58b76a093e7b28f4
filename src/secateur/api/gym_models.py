"""Opening a Gymnasium environment as a model: `gym:ID`, or the environment itself."""

import ast
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium

from secateur.api.factories import search_current_folder
from secateur.api.options import require_whole
from secateur.environments.gym_model import gym_program
from secateur.environments.transition_table import read_table
from secateur.errors import InputError, users_code
from secateur.prism.program import Program


def open_env(model: object, keywords: Mapping[str, Any]) -> tuple[gymnasium.Env[Any, Any], str]:
    """The environment, and its name."""
    if isinstance(model, str):
        name = model
        if ":" in name.removeprefix("gym:"):
            search_current_folder()
        with users_code(f"making {name}", _advice(name)), warnings.catch_warnings(action="ignore"):
            values = {key: _value(value) for key, value in keywords.items()}
            model = gymnasium.make(name.removeprefix("gym:"), **values)
    elif hasattr(model, "num_envs"):
        raise InputError(
            f"a {type(model).__name__} is a vector of environments. Give one Gymnasium "
            "environment, such as its .envs[0]."
        )
    elif not isinstance(model, gymnasium.Env):
        raise InputError(
            "a model is a PRISM file, zoo:NAME, gym:ID or one Gymnasium environment, not a "
            + type(model).__name__
        )
    elif keywords:
        raise InputError("const is for gym:ID. This environment has been made already.")
    else:
        name = f"gym:{model.spec.id}" if model.spec else type(model.unwrapped).__name__
    return model, name


def _advice(name: str) -> str:
    stem = name.removeprefix("gym:").partition("-v")[0]
    if any(spec.name == stem and not spec.namespace for spec in gymnasium.registry.values()):
        return ""
    return (
        "An Atari game is named as ALE/Pong-v5, and an id that your module registers as module:ID."
    )


def another_env(spec: Any) -> gymnasium.Env[Any, Any]:
    """By its spec, as a worker has not registered the user's own ids."""
    with warnings.catch_warnings(action="ignore"):
        return gymnasium.make(spec)


def open_gym(
    model: object, keywords: Mapping[str, Any], labels: Sequence[str], horizon: int | str | None
) -> Program:
    model, name = open_env(model, keywords)
    steps = int(horizon) if isinstance(horizon, str) and horizon.isdecimal() else horizon
    if str(steps).lower() != "none":
        require_whole(1, 2**31, horizon=steps)
    table = read_table(model, name)
    limit = table.time_limit if steps is None else None if isinstance(steps, str) else int(steps)
    return gym_program(model, table, name, limit, labels)


def _value(text: object) -> Any:
    """Text is a Python literal if it can be, so that `false` and `0.5` are not strings."""
    if not isinstance(text, str):
        return text
    try:
        return ast.literal_eval(
            text.capitalize() if text.lower() in ("true", "false", "none") else text
        )
    except (ValueError, SyntaxError):
        return text.strip("[]").replace(" ", "").split(",") if text.startswith("[") else text
