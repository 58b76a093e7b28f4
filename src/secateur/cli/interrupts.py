"""Ctrl-C ends the program at once and without a traceback, wherever it lands."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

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
            _say()
            os._exit(_INTERRUPTED)
        sys.__unraisablehook__(unraisable)

    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, press)
    sys.unraisablehook = swallowed
    try:
        yield
    except BaseException as error:
        if not (pressed or isinstance(error, KeyboardInterrupt)):
            raise
        _say(*getattr(error, "__notes__", ()))
        raise SystemExit(_INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _say(*notes: str) -> None:
    print("interrupted", *notes, sep=". ", file=sys.stderr, flush=True)
