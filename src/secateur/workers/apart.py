"""A call into a library that hears neither Ctrl-C nor the limit on memory, in a forked process."""

import fcntl
import os
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import TypeVar

from secateur import machine
from secateur.limits import MEMORY

Result = TypeVar("Result")


def apart(function: Callable[[], Result], what: str) -> Result:
    ours, theirs = Pipe()
    addresses = machine.used_addresses() + max(MEMORY.value - machine.used_memory(), 0)
    if (child := os.fork()) == 0:
        try:
            ours.close()
            _serve(function, theirs, addresses)
        finally:
            os._exit(0)
    try:
        theirs.close()
        failed, answer = ours.recv()
    except EOFError:  # A library that is refused memory may abort.
        failed, answer = True, MemoryError()
    finally:
        ours.close()
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if failed:
        raise MEMORY.error(f"{what} ran out of memory") if type(answer) is MemoryError else answer
    return answer  # type: ignore[no-any-return]


def _serve(function: Callable[[], object], line: Connection, addresses: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(ValueError):  # There is a lower limit already.
        resource.setrlimit(resource.RLIMIT_AS, (addresses, addresses))
    # If the parent dies, the line closes, and the SIGIO that says so ends this process.
    fcntl.fcntl(line, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(line, fcntl.F_SETFL, os.O_ASYNC)
    try:
        answer: tuple[bool, object] = False, function()
    except Exception as error:
        answer = True, error
    fcntl.fcntl(line, fcntl.F_SETFL, 0)
    line.send(answer)
