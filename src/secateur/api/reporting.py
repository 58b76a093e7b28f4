"""`--report`, and what it takes to repeat a run."""

import hashlib
import os
import platform
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

from secateur import zoo
from secateur.api.factories import is_factory
from secateur.api.options import only_given
from secateur.files import make_folder, reading, require_writable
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
_JOINED = dict.fromkeys(("const", "features", "actions", "cut", "variables", "weights"), ",")
_JOINED |= {"amounts": ",", "hidden": ",", "at": ":"}
_NEED_OUT = ("shrink", "distill", "train")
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

        given: dict[str, Any] = (
            dict(zip(signature(command).parameters, arguments, strict=False)) | keywords
        )
        given = {
            k: v.tolist() if isinstance(v, np.ndarray | np.generic) else v
            for k, v in only_given(given).items()
        }
        if "out" in given and Path(given["out"]) == Path(path).parent:
            make_folder(given["out"])
        require_writable(path, [".html", ".htm"])
        inputs = {name: _digest(file) for name, file in _files(given)}  # The run may replace them.
        result = command(*arguments, **keywords)
        origin = {
            "command": _command(command, given),
            "seed": given.get("seed", _seed(result)),
            "versions": {"Python": platform.python_version(), **_versions()},
            "inputs": inputs | {name: _digest(file) for name, file in _factories(given)},
        }
        write_report(result, origin, path)
        return result

    return run


def _seed(result: Any) -> object:
    """A stored table brings its own."""
    game = getattr(getattr(result, "table", None), "game", None)
    return game.seed if game else "0, wherever anything is drawn at random"


def _command(command: Callable[..., object], given: Mapping[str, Any]) -> str:
    """As a shell takes it or, where that would not be the same run, as Python."""
    name, words = command.__name__, {key: _words(key, value) for key, value in given.items()}
    if None in words.values() or (name in _NEED_OUT and "out" not in given):
        return f"secateur.{name}({', '.join(f'{k}={_literal(v)}' for k, v in given.items())})"
    line, first = ["secateur", name], next(iter(signature(command).parameters))
    for key, parts in words.items():
        flag = f"--{key.replace('_', '-')}"
        if key == first and key != "out":
            line[2:2] = parts or ()
        elif given[key] is True:
            line.append(flag)
        else:
            for part in [_JOINED[key].join(parts or ())] if key in _JOINED else parts or ():
                line += [f"{flag}={part}"] if part.startswith("-") else [flag, part]
    return shlex.join(line)


def _words(key: str, value: object) -> list[str] | None:
    if isinstance(value, Mapping):
        kinds = str if key == "policy_arg" else str | int | float
        if key == "binding" or not all(isinstance(part, kinds) for part in value.values()):
            return None
        value = [f"{name}={part}" for name, part in value.items()]
    parts = value if isinstance(value, list | tuple) else [value]
    plain = all(isinstance(part, str | int | float | os.PathLike) for part in parts)
    return list(map(str, parts)) if plain else None


def _literal(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key!r}: {_literal(part)}' for key, part in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, str | int | float | os.PathLike | None):
        return repr(os.fspath(value) if isinstance(value, os.PathLike) else value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def _files(given: Mapping[str, Any]) -> Iterator[tuple[str, Path]]:
    named = [word for key in _INPUTS for word in _words(key, given.get(key)) or ()]
    named += [word.partition("=")[2] for word in _words("", given.get("policy_arg")) or ()]
    for name in named:
        if entry := zoo.find(name):
            files = sorted(entry.file("").parent.glob(f"{entry.name}.*"))
            yield from ((f"{name} ({file.suffix})", file) for file in files)
        elif os.path.isfile(name):  # noqa: PTH113 (it takes any text, however long)
            yield from ((str(file), file) for file in (Path(name), *_external_data(Path(name))))


def _external_data(file: Path) -> list[Path]:
    """Where an ONNX file keeps weights outside itself. Its reader refuses a damaged one."""
    if file.suffix.lower() != ".onnx":
        return []
    import onnx
    from google.protobuf.message import DecodeError

    with suppress(DecodeError, OSError):
        tensors = onnx.load(file, "protobuf", load_external_data=False).graph.initializer
        places = {
            x.value for tensor in tensors for x in tensor.external_data if x.key == "location"
        }
        return [
            each for place in sorted(places) if (each := file.with_name(Path(place).name)).is_file()
        ]
    return []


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
