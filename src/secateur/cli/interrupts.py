"""Ctrl-C ends the program at once and without a traceback, wherever it lands."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

_INTERRUPTED = 130  # As a shell reports SIGINT.


@contextmanager
def ending_on_interrupt() -> Iterator[None]:
    """The code inside gets KeyboardInterrupt first, to keep what is done. A library may turn that
    into another error, or swallow it in a callback."""
    pressed = False

    def press(*_: object) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    def swallowed(unraisable: Any) -> None:
        if pressed:
            _end()
        sys.__unraisablehook__(unraisable)

    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, press)
    sys.unraisablehook = swallowed
    try:
        yield
    except BaseException as error:
        if pressed or isinstance(error, KeyboardInterrupt):
            _end(*getattr(error, "__notes__", ()))
        raise
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _end(*notes: str) -> NoReturn:
    """Python's own exit would wait for the threads that are still at work."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    print("interrupted", *notes, sep=". ", file=sys.stderr, flush=True)
    os._exit(_INTERRUPTED)
