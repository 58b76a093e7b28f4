"""The keywords that say how a command runs, and not what it finds."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypedDict, TypeVar

from secateur import limits, threads
from secateur.api.inputs import Labels, label_texts
from secateur.api.reporting import reported
from secateur.errors import InputError, suggest
from secateur.files import PathLike
from secateur.shown import Shown

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result", bound=Shown)


class Running(TypedDict, total=False):
    report: PathLike | None
    limit: Labels
    max_states: int | None


def command(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Act on the keywords of `Running`. The function never sees them."""

    @reported
    @wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        taken: dict[str, Any] = {k: keywords.pop(k, None) for k in Running.__optional_keys__}
        with limits.limited(_amounts(taken["limit"], taken["max_states"])), threads.using(None):
            return function(*arguments, **keywords)

    return run


def require_known(keywords: Mapping[str, object], known: Any) -> None:
    """`known` is a TypedDict."""
    for key in keywords.keys() - known.__optional_keys__:
        raise TypeError(f"unknown keyword {key}. {suggest(key, sorted(known.__optional_keys__))}")


def _amounts(limit: Labels, max_states: int | None) -> dict[str, object]:
    amounts: dict[str, object] = {} if max_states is None else {"states": max_states}
    for pair in label_texts(limit):
        name, equals, amount = pair.partition("=")
        if not equals:
            raise InputError(f"--limit takes NAME=N, as in memory=16G, not {pair}")
        amounts[name.strip()] = amount
    return amounts
