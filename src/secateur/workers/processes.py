"""Workers on this machine, each with one thread and an equal share of the memory."""

import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cached_property, lru_cache
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

from secateur import limits
from secateur.errors import LimitError
from secateur.files import atomic
from secateur.workers.parcels import Parcel, pack

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_PARCELS_KEPT = 4


class Processes:
    """They start with the first piece. Unlike Python's, loky's do not run the user's script."""

    remote = False

    def __init__(self, jobs: int) -> None:
        self._jobs, self._sent = jobs, dict[int, tuple[object, Path]]()

    def count(self) -> int:
        return self._jobs

    def submit(self, function: Callable[[Any], Any], shared: object) -> Future[Any]:
        pool = self._pool
        if id(shared) not in self._sent:
            with atomic(file := Path(self._folder, str(len(self._sent)))) as draft:
                draft.write_bytes(pack(shared, with_code=False))
            self._sent[id(shared)] = shared, file
        piece = (self._sent[id(shared)][1], pack(function, with_code=False), self._limits)
        # Workers inherit the block, and so leave Ctrl-C to this process from their very start.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return pool.submit(_run, *piece)  # type: ignore[no-any-return]
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    @contextmanager
    def failures(self) -> Iterator[None]:
        from loky import BrokenProcessPool

        try:
            yield
        except BrokenProcessPool:
            raise LimitError(
                "a worker was killed, as happens when memory runs out. Try fewer --jobs."
            ) from None

    def close(self) -> None:
        if "_pool" in vars(self):
            self._pool.shutdown(kill_workers=True)
            shutil.rmtree(self._folder, ignore_errors=True)

    @cached_property
    def _folder(self) -> str:
        return tempfile.mkdtemp(prefix="secateur-")

    @cached_property
    def _pool(self) -> Any:
        from loky import ProcessPoolExecutor

        resource_tracker.ensure_running()  # Its start would lift the block on Ctrl-C.
        setting = (os.getpid(), self._folder)
        return ProcessPoolExecutor(
            self._jobs, initializer=_begin, initargs=setting, env=_ONE_THREAD
        )

    @cached_property
    def _limits(self) -> dict[str, int]:
        share = max(1, limits.MEMORY.value // self._jobs)
        return {**limits.stated(), "states": limits.STATES.value, "memory": share}


def _begin(client: int, folder: str) -> None:
    os.dup2(2, 1)  # The user's own code may print, and standard output is the result's.

    def end_with_client() -> None:
        while os.getppid() == client:
            time.sleep(0.5)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=end_with_client, daemon=True).start()


@lru_cache(_PARCELS_KEPT)
def _parcel(file: Path) -> Parcel:
    return Parcel(file.read_bytes())


def _run(file: Path, function: bytes, amounts: Mapping[str, int]) -> Any:
    return _parcel(file).run(function, amounts)
