"""The user's own code as a policy: `package.module:factory`."""

import re
import sys
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, TypeAlias, TypeGuard

from secateur import zoo
from secateur.errors import InputError, users_code

Arguments: TypeAlias = str | Sequence[str] | Mapping[str, Any] | None


def is_factory(policy: object) -> TypeGuard[str]:
    named = isinstance(policy, str) and re.fullmatch(r"[\w.]+:[\w.]+", policy)
    return bool(named) and not zoo.find(policy)


def resolved(policy: object, arguments: Arguments) -> object:
    """What a factory makes, or the file of a zoo entry. Any other policy stays as it is."""
    if not is_factory(policy):
        entry = zoo.find(policy)
        if arguments:
            raise InputError("--policy-arg is for a policy of the form package.module:factory")
        return entry.file(".safetensors") if entry else policy
    if "" not in sys.path:  # As with python -m, the current folder is searched too.
        sys.path.append("")
    with users_code(policy, "Keywords for a factory are given as --policy-arg name=value."):
        return resolve_name(policy)(**_keywords(arguments))


def _keywords(arguments: Arguments) -> Mapping[str, Any]:
    if arguments is None or isinstance(arguments, Mapping):
        return arguments or {}
    keywords: dict[str, str] = {}
    for text in [arguments] if isinstance(arguments, str) else arguments:
        name, equals, value = text.partition("=")
        if not (equals and name.isidentifier()):
            raise InputError(f"--policy-arg takes name=value, not {text}")
        if keywords.setdefault(name, value) != value:
            raise InputError(f"--policy-arg gives {name} two values")
    return keywords
