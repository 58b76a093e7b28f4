"""`--report`, and what it takes to repeat a run."""

import hashlib
import os
import platform
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from secateur import zoo
from secateur.api.factories import is_factory
from secateur.files import reading, require_writable
from secateur.shown import Shown

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result", bound=Shown)

_INPUTS = (
    "model",
    "env",
    "target",
    "policy",
    "against",
    "properties",
    "binding",
    "normalize",
    "table",
)
_JOINED = ("const", "features", "actions", "cut", "variables", "amounts", "hidden", "weights")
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

        require_writable(path, [".html", ".htm"])
        given = dict(zip(signature(command).parameters, arguments, strict=False)) | keywords
        given = {
            key: value for key, value in given.items() if value is not None and value is not False
        }
        inputs = {name: _digest(file) for name, file in _files(given)}  # The run may replace them.
        result = command(*arguments, **keywords)
        origin = {
            "command": _command(command, given),
            "seed": given.get("seed", "0, wherever anything is drawn at random"),
            "versions": {"Python": platform.python_version(), **_versions()},
            "inputs": inputs | {name: _digest(file) for name, file in _factories(given)},
        }
        write_report(result, origin, path)
        return result

    return run


def _command(command: Callable[..., object], given: Mapping[str, Any]) -> str:
    """As a shell takes it or, if some argument is a live object, as Python."""
    words, first = ["secateur", command.__name__], next(iter(signature(command).parameters))
    for key, value in given.items():
        parts = _words(value)
        if parts is None:
            shown = (
                f"{k}={os.fspath(v) if isinstance(v, os.PathLike) else v!r}"
                if _words(v) is not None
                else f"{k}=<{type(v).__name__}>"
                for k, v in given.items()
            )
            return f"secateur.{command.__name__}({', '.join(shown)})"
        flag, parts = f"--{key.replace('_', '-')}", [",".join(parts)] if key in _JOINED else parts
        if key == first and key != "out":
            words[2:2] = parts
        elif value is True:
            words.append(flag)
        else:
            joined = [":".join(parts)] if key == "at" else parts
            words += [
                w
                for part in joined
                for w in ([f"{flag}={part}"] if part[:1] == "-" else [flag, part])
            ]
    return shlex.join(words)


def _words(value: object) -> list[str] | None:
    if isinstance(value, Mapping):
        value = [
            f"{key}={part}" if _words(part) is not None else part for key, part in value.items()
        ]
    parts = value if isinstance(value, list | tuple) else [value]
    plain = all(isinstance(part, str | int | float | os.PathLike) for part in parts)
    return list(map(str, parts)) if plain else None


def _files(given: Mapping[str, Any]) -> Iterator[tuple[str, Path]]:
    named = [word for key in _INPUTS for word in _words(given.get(key)) or ()]
    named += [word.partition("=")[2] for word in _words(given.get("policy_arg")) or ()]
    for name in named:
        if entry := zoo.find(name):
            yield from (
                (f"{name} ({file.suffix})", file)
                for file in sorted(entry.file("").parent.glob(f"{entry.name}.*"))
            )
        elif os.path.isfile(name):  # noqa: PTH113 (it takes any text, however long)
            yield name, Path(name)


def _factories(given: Mapping[str, Any]) -> Iterator[tuple[str, Path]]:
    for policy in filter(is_factory, (given.get("policy"), given.get("against"))):
        if file := getattr(sys.modules.get(policy.partition(":")[0]), "__file__", None):
            yield policy, Path(file)


def _digest(file: Path) -> str:
    with reading(file), file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _versions() -> dict[str, str]:
    from importlib.metadata import distributions

    return {name: each.version for name in _LIBRARIES for each in distributions(name=name)}
