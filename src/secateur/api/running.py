"""The keywords that say how a command runs, and not what it finds."""

import sys
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial, wraps
from inspect import signature
from typing import Any, ParamSpec, TypedDict, TypeVar

from secateur import limits, memory, threads
from secateur.api.factories import checking_files
from secateur.api.options import Labels, given_to, listed, require_whole
from secateur.api.origins import code_digests, input_facts, require_inputs_spared
from secateur.api.reporting import reported
from secateur.errors import InputError, suggest
from secateur.files import PathLike, make_folder
from secateur.shown import Shown
from secateur.workers import pieces, spreading

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result", bound=Shown)

_MOST_JOBS = 1024


class Running(TypedDict, total=False):
    report: PathLike | None
    limit: Labels
    max_states: int | None
    jobs: int | None
    cluster: str | None


class Resuming(Running, total=False):
    resume: PathLike | None


def command(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Act on the keywords of `Running`. The function never sees them."""

    @reported
    @wraps(function)
    def limited(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        taken: dict[str, Any] = {k: keywords.pop(k, None) for k in Running.__optional_keys__}
        if (jobs := taken["jobs"]) is not None:
            require_whole(1, _MOST_JOBS, jobs=jobs)
        with (
            limits.limited(_amounts(taken["limit"], taken["max_states"])),
            memory.watched(),
            threads.using(jobs),
            spreading.spread(jobs, taken["cluster"]),
        ):
            return function(*arguments, **keywords)

    @wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        require_inputs_spared(given := given_to(function, arguments, keywords))
        with checking_files(lambda file: require_inputs_spared({**given, "policy": file})):
            return limited(*arguments, **keywords)

    return run


def resumable(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Act on the keyword `resume`."""

    @wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        folder: Any = keywords.pop("resume", None)
        if folder is None:
            return function(*arguments, **keywords)
        bound = signature(function).bind(*arguments, **keywords)
        bound.apply_defaults()
        given = {**bound.arguments, **bound.kwargs}
        store = pieces.Store(make_folder(folder), partial(code_digests, given, set(sys.modules)))
        with closing(store), pieces.kept_in(store):
            store.require_same("options", {"the command": function.__name__} | input_facts(given))
            return function(*arguments, **keywords)

    return run


def require_known(keywords: Mapping[str, object], known: Any) -> None:
    """`known` is a TypedDict."""
    for key in keywords.keys() - known.__optional_keys__:
        raise TypeError(f"unknown keyword {key}. {suggest(key, sorted(known.__optional_keys__))}")


def _amounts(limit: Labels, max_states: int | None) -> dict[str, object]:
    amounts: dict[str, object] = {} if max_states is None else {"states": max_states}
    for pair in listed(limit):
        name, equals, amount = pair.partition("=")
        if not equals:
            raise InputError(f"--limit takes NAME=N, as in memory=16G, not {pair}")
        amounts[name.strip()] = amount
    return amounts
