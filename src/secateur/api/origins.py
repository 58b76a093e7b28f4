"""What a run was made from: its options as words, and the digests of the files that they name."""

import hashlib
import os
import sys
from collections.abc import Collection, Iterator, Mapping, Set, ValuesView
from contextlib import suppress
from pathlib import Path
from typing import Any

from secateur import zoo
from secateur.api.factories import is_factory
from secateur.api.options import flag, only_given
from secateur.errors import InputError
from secateur.files import reading
from secateur.workers.parcels import is_users
from secateur.workers.pieces import digest

_POLICIES = ("policy", "against")
_INPUTS = ("model", "env", "target", *_POLICIES, "properties", "binding", "normalize", "table")
_OUTPUTS = ("out", "csv", "plot", "export", "report")
_TREES = ("tree.json", "tree.safetensors")  # What `explain` writes that is a policy too.
# These change only what is written, or pieces that are named after what they depend on.
_FREE = {"out", "csv", "plot", "at", "leaves", "goal", "last_action", "scored"}
_FREE |= {"options", "running"}


def require_inputs_spared(given: Mapping[str, Any], code: Collection[Path] = ()) -> None:
    """Refuse to write over a file that the run reads, or over its `code`."""
    for key in _OUTPUTS:
        for path in map(Path, _paths(given.get(key))):
            for written in filter(os.path.isfile, [path, *(path / name for name in _TREES)]):
                if any(map(written.samefile, [*code, *(file for _, file in _files(given))])):
                    raise InputError(
                        f"cannot write {written}: this command reads it, and it would be lost. "
                        f"Give another {flag(key)}."
                    )


def file_digests(given: Mapping[str, Any]) -> dict[str, str]:
    return {name: _digest(file) for name, file in _files(given)}


def factory_digests(given: Mapping[str, Any]) -> dict[str, str]:
    """Of the modules that have been imported."""
    return {name: _digest(file) for name, file in _factories(given)}


def code_digests(given: Mapping[str, Any], before: Set[str]) -> dict[str, str]:
    return {name: _digest(file) for name, file in code_files(given, before).items()}


def code_files(given: Mapping[str, Any], before: Set[str]) -> dict[str, Path]:
    """Of a factory's module, and of the user's modules that were not imported `before`."""
    files = {policy.partition(":")[0]: file for policy, file in _factories(given)}
    for name in sys.modules.keys() - before:
        if is_users(module := sys.modules[name]):
            files[name] = Path(str(module.__file__))
    return {name: file for name, file in sorted(files.items()) if file.is_file()}


def input_facts(options: Mapping[str, Any]) -> dict[str, str]:
    """A digest for each option that matters to a result. A file counts by what it holds."""
    facts = {}
    for key, value in only_given(options).items():
        if key not in _FREE:
            files, words = file_digests({key: value}), words_of(key, value)
            named = [word for word in words or () if word not in files]
            name = "the model" if key in ("model", "env") else flag(key)
            facts[name] = digest([list(files.values()), value if words is None else named])
    return facts


def words_of(key: str, value: object) -> list[str] | None:
    if isinstance(value, Mapping):
        kinds = str if key == "policy_arg" else str | int | float
        if key == "binding" or not all(isinstance(part, kinds) for part in value.values()):
            return None
        value = [f"{name}={part}" for name, part in value.items()]
    parts = value if isinstance(value, list | tuple) else [value]
    plain = all(isinstance(part, str | int | float | os.PathLike) for part in parts)
    return [_text(part) for part in parts] if plain else None


def _text(part: object) -> str:
    return os.fspath(part) if isinstance(part, os.PathLike) else str(part)


def _paths(value: object) -> list[str]:
    """Whatever in an option could name a file."""
    parts = value if isinstance(value, list | tuple | Set | ValuesView) else [value]
    return [_text(part) for part in parts if isinstance(part, str | os.PathLike)]


def _files(given: Mapping[str, Any]) -> Iterator[tuple[str, Path]]:
    named = [path for key in _INPUTS for path in _paths(given.get(key))]
    if isinstance(pairs := given.get("policy_arg"), Mapping):
        named += _paths(pairs.values())
    else:
        named += [pair.partition("=")[2] for pair in _paths(pairs)]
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

    from secateur.policies.onnx_sizes import external_files

    with suppress(DecodeError, OSError):
        return external_files(onnx.load(file, "protobuf", load_external_data=False), file.parent)
    return []


def _factories(given: Mapping[str, Any]) -> Iterator[tuple[str, Path]]:
    for policy in filter(is_factory, map(given.get, _POLICIES)):
        if file := getattr(sys.modules.get(policy.partition(":")[0]), "__file__", None):
            yield policy, Path(file)


def _digest(file: Path) -> str:
    with reading(file), file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
