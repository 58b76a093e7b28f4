"""One job on several cores, for kernels and array operations that release Python's lock.

How work is divided must never change its result.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numpy  # noqa: F401 (its BLAS must be loaded before it can be found)
from threadpoolctl import ThreadpoolController

from secateur import machine

Item = TypeVar("Item")
Result = TypeVar("Result")

_stated: ContextVar[int | None] = ContextVar("threads", default=None)
_pool = cache(ThreadPoolExecutor)
os.register_at_fork(after_in_child=_pool.cache_clear)  # Threads do not survive a fork.


def count() -> int:
    return _stated.get() or machine.cores()


@contextmanager
def using(threads: int | None) -> Iterator[None]:
    """None leaves the count as it is. BLAS gets one thread, as its rounding depends on that."""
    token = _stated.set(threads or _stated.get())
    try:
        with _libraries("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
            yield
    finally:
        _stated.reset(token)


def shares(total: int, least: int) -> list[slice]:
    """A range in equal parts, one for each thread as long as each gets the `least`."""
    parts = min(total // least, count()) if total >= 2 * least else 1
    return [slice(*ends) for ends in pairwise(total * k // parts for k in range(parts + 1))]


def each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The function must not call this in its turn."""
    run = _pool(count()).map if len(items) > 1 and count() > 1 else map
    return list(run(function, items))


def begin(job: Callable[[], Result], beside: bool = True) -> Callable[[], Result]:
    """Start a job, and give what waits for its result. It runs `beside` the caller, if there is a
    second thread, and otherwise at once. Jobs run in the order given, so one may wait for an
    earlier one. A job must not call this in its turn."""
    if beside and count() > 1:
        return _pool(1).submit(job).result
    result = job()
    return lambda: result


def aside(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    """For calls so long that Ctrl-C must not wait for them. They are then left behind."""
    from multiprocessing.pool import ThreadPool  # Python does not wait for its threads at exit.

    with ThreadPool(threads) as pool:
        yield from pool.imap(function, items)


@cache
def _libraries(with_scipy: bool) -> ThreadpoolController:
    """Finding them takes milliseconds. scipy brings a BLAS of its own."""
    return ThreadpoolController()
