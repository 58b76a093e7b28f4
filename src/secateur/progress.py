"""Progress on standard error, for work that turns out to be long."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NoReturn, TypeAlias

from tqdm import tqdm

Bar: TypeAlias = "tqdm[NoReturn]"

_LOCK = threading.RLock()
_NEVER = 1e9  # Seconds.
_delay: ContextVar[float] = ContextVar("delay", default=2)
_open: ContextVar[list[Bar]] = ContextVar("bars")


@contextmanager
def progress(task: str, unit: str, total: int | None = None, done: int = 0) -> Iterator[Bar]:
    """A bar that appears after two seconds. In a log file it is redrawn rarely."""
    terminal = sys.stderr is not None and sys.stderr.isatty()
    with tqdm(
        desc=task,
        unit=f" {unit}",
        total=total,
        initial=done,
        unit_scale=total is None or total > 10_000,
        delay=_delay.get(),
        leave=False,
        ncols=None if terminal else 100,  # Asking a file for its size costs time, and fails.
        nrows=None if terminal else 20,
        mininterval=0.2 if terminal else 5,
    ) as bar:
        (bars := _bars()).append(bar)
        try:
            yield bar
        finally:
            bars.pop()


@contextmanager
def hidden() -> Iterator[None]:
    """For a worker. tqdm's own lock is a semaphore, which a killed process is reported to leak."""
    tqdm.set_lock(_LOCK)
    token = _delay.set(_NEVER)
    try:
        yield
    finally:
        _delay.reset(token)


def doing() -> Callable[[], str]:
    """Lets another thread ask how far this one is, in words that end a sentence."""
    bars = _bars()
    return lambda: "".join(f" while {bar.desc}, after {bar.n:,}{bar.unit}" for bar in bars[-1:])


def _bars() -> list[Bar]:
    _open.set(bars := _open.get([]))
    return bars
