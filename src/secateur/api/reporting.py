"""`--report`, and what it takes to repeat a run."""

import os
import platform
import re
import shlex
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from secateur.api.options import flag, given_to, listed
from secateur.api.origins import factory_digests, file_digests, words_of
from secateur.files import make_folder, require_writable
from secateur.shown import Shown

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result", bound=Shown)

_JOINED = dict.fromkeys(("const", "features", "actions", "cut", "variables", "weights"), ",")
_JOINED |= {"amounts": ",", "hidden": ",", "at": ":"}
_NEED_OUT = ("shrink", "distill", "train")
_SECRET = re.compile(r"(?i)(.*[_-])?(token|secret|password|credentials?|api_?key|access_?key)")
_LIBRARIES = (
    *("secateur", "stormpy", "numpy", "scipy", "numba", "gymnasium", "ale-py", "onnxruntime"),
    *("stable-baselines3", "torch", "scikit-learn", "lightgbm"),
)


def reported(command: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Write the page that a command's keyword `report` asks for. The command never sees it."""

    @wraps(command)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        path: Any = keywords.pop("report", None)
        if path is None:
            return command(*arguments, **keywords)
        from secateur.report.page import write_report

        given = given_to(command, arguments, keywords)
        if "out" in given and Path(given["out"]) == Path(path).parent:
            make_folder(given["out"])
        require_writable(path, [".html", ".htm"])
        inputs = file_digests(given)  # The run may replace them.
        result = command(*arguments, **keywords)
        origin = {
            "command": _command(command, _public(given)),
            "seed": given.get("seed", _seed(result)),
            "versions": {"Python": platform.python_version(), **_versions()},
            "inputs": inputs | factory_digests(given),
        }
        write_report(result, origin, path)
        return result

    return run


def _public(given: Mapping[str, Any]) -> dict[str, Any]:
    """Without what a page should not pass on. No result depends on the cluster's address."""
    public = {key: value for key, value in given.items() if key != "cluster"}
    if isinstance(pairs := given.get("policy_arg"), Mapping):
        public["policy_arg"] = {k: "..." if _SECRET.fullmatch(k) else v for k, v in pairs.items()}
    elif pairs:
        public["policy_arg"] = list(map(_masked, listed(pairs)))
    return public


def _masked(pair: str) -> str:
    name = pair.partition("=")[0]
    return f"{name}=..." if _SECRET.fullmatch(name) else pair


def _seed(result: Any) -> object:
    """A stored table brings its own."""
    game = getattr(getattr(result, "table", None), "game", None)
    return game.seed if game else "0, wherever anything is drawn at random"


def _command(command: Callable[..., object], given: Mapping[str, Any]) -> str:
    """As a shell takes it or, where that would not be the same run, as Python."""
    name, words = command.__name__, {key: words_of(key, value) for key, value in given.items()}
    if None in words.values() or (name in _NEED_OUT and "out" not in given):
        return f"secateur.{name}({', '.join(f'{k}={_literal(v)}' for k, v in given.items())})"
    line, first = ["secateur", name], next(iter(signature(command).parameters))
    for key, parts in words.items():
        if key == first and key != "out":
            line[2:2] = parts or ()
        elif given[key] is True:
            line.append(flag(key))
        else:
            for part in [_JOINED[key].join(parts or ())] if key in _JOINED else parts or ():
                line += [f"{flag(key)}={part}"] if part.startswith("-") else [flag(key), part]
    return shlex.join(line)


def _literal(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key!r}: {_literal(part)}' for key, part in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, str | int | float | os.PathLike | None):
        return repr(os.fspath(value) if isinstance(value, os.PathLike) else value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def _versions() -> dict[str, str]:
    from importlib.metadata import distributions

    return {name: each.version for name in _LIBRARIES for each in distributions(name=name)}
