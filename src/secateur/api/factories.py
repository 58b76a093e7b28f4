"""The user's own code as a policy: `package.module:factory`."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeAlias, TypeGuard

from secateur import zoo
from secateur.api.options import listed
from secateur.errors import InputError, suggest, users_code

Arguments: TypeAlias = str | Sequence[str] | Mapping[str, Any] | None

_file_check: ContextVar[Callable[[Path], None] | None] = ContextVar("file_check", default=None)


def is_factory(policy: object) -> TypeGuard[str]:
    named = isinstance(policy, str) and re.fullmatch(r"[\w.]+:[\w.]+", policy)
    return bool(named) and not zoo.find(policy)


def resolved(policy: object, arguments: Arguments) -> object:
    """What a factory makes, or the file of a zoo entry. Any other policy stays as it is."""
    if isinstance(policy, str) and (file := re.fullmatch(r"(?:.*/)?(\w+)\.py(:[\w.]+)?", policy)):
        raise InputError(
            f"{policy} names a file. Name the module and its factory, as "
            f"{file[1]}{file[2] or ':factory'}, from its folder or with that on PYTHONPATH."
        )
    if not is_factory(policy):
        entry = zoo.find(policy)
        if arguments:
            raise InputError("--policy-arg is for a policy of the form package.module:factory")
        return entry.file(".safetensors") if entry else policy
    search_current_folder()
    name, _, path = policy.partition(":")
    with users_code(policy, "A module must be installed, on PYTHONPATH or in the current folder."):
        module = resolve_name(f"{name}:")
    if not hasattr(module, first := path.partition(".")[0]):
        own = [key for key, part in vars(module).items() if callable(part) and key[0] != "_"]
        raise InputError(f"the module {name} has no {first}. {suggest(first, own)}")
    with users_code(policy, "Keywords for a factory are given as --policy-arg name=value."):
        made = resolve_name(policy)(**_keywords(arguments))
    if isinstance(made, str | os.PathLike) and (check := _file_check.get()):
        check(Path(made))
    return made


@contextmanager
def checking_files(check: Callable[[Path], None]) -> Iterator[None]:
    """Meanwhile, `check` sees each file that a factory gives as its policy."""
    token = _file_check.set(check)
    try:
        yield
    finally:
        _file_check.reset(token)


def search_current_folder() -> None:
    """For the user's modules, as `python -m` does."""
    if "" not in sys.path:
        sys.path.append("")


def _keywords(arguments: Arguments) -> Mapping[str, Any]:
    if arguments is None or isinstance(arguments, Mapping):
        return arguments or {}
    keywords: dict[str, str] = {}
    for text in listed(arguments):
        name, equals, value = text.partition("=")
        if not (equals and name.isidentifier()):
            raise InputError(f"--policy-arg takes name=value, not {text}")
        if keywords.setdefault(name, value) != value:
            raise InputError(f"--policy-arg gives {name} two values")
    return keywords
