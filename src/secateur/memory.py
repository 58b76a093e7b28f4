"""The limit on memory, for any code: a thread watches, and raises in the one at work."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from secateur import machine, progress
from secateur.errors import LimitError
from secateur.limits import MEMORY

_SECONDS_BETWEEN_LOOKS = 0.05
_LOOKS_BETWEEN_RAISES = 100  # A search takes a moment to save the best that it has.
_SMALL = 2**26

_causes: dict[int, str] = {}


class _ExceededError(LimitError):
    """A thread can only be sent a class, so this fetches its own message when it is raised."""

    def __init__(self, *message: object) -> None:
        super().__init__(*message or MEMORY.error(_causes[threading.get_ident()]).args)


@contextmanager
def watched() -> Iterator[None]:
    """Stop the code inside once this process holds more than the limit."""
    worker, limit, doing = threading.get_ident(), MEMORY.value, progress.doing()
    ended = threading.Event()

    def watch() -> None:
        pause = _SECONDS_BETWEEN_LOOKS
        while not ended.wait(pause):
            pause = _SECONDS_BETWEEN_LOOKS
            if (used := machine.used_memory()) > limit:
                _causes[worker] = f"memory reached {MEMORY.show(used)}{doing()}"
                _raise_in(worker, _ExceededError)
                pause *= _LOOKS_BETWEEN_RAISES

    watcher = threading.Thread(target=watch, daemon=True)
    try:
        try:
            watcher.start()
            yield
        finally:
            ended.set()
            watcher.join()  # What it has sent by now is raised in here.
    except _ExceededError as error:
        ended.set()
        raise LimitError(*error.args) from None
    except MemoryError:
        used = MEMORY.show(machine.used_memory())
        raise MEMORY.error(f"the system refused more memory, with {used} in use") from None


def require_room(more: int, purpose: str) -> None:
    """Before one step that takes so many bytes at once that the watch could come too late."""
    if more > _SMALL:
        MEMORY.require(machine.used_memory() + more, f"{purpose} would take memory to {{}}")


def _raise_in(thread: int, kind: type[BaseException]) -> None:
    """It must not be taken back with NULL: Python 3.11 then hangs under a debugger or profiler."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(kind))
