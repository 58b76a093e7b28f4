"""One `map` over pieces of work, and where they run.

How work is cut into pieces never depends on where they run, so neither does a result. What the
pieces have in common is `shared`: a worker gets it once, and may keep caches in it.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, closing, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import islice
from typing import Any, Protocol, TypeVar

from secateur.extras import require_extra
from secateur.progress import progress
from secateur.workers import pieces
from secateur.workers.pieces import Piece

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

_QUEUED = 4  # Pieces for each worker.


class Executor(Protocol):
    """It is `remote` if its workers cannot see this machine's files."""

    remote: bool

    def count(self) -> int:
        """Its workers. With none, it says so and waits for one."""

    def submit(self, function: Callable[[Any], Result], shared: object) -> Future[Result]: ...

    def failures(self) -> AbstractContextManager[None]:
        """Report its own failures as Secateur's errors."""

    def close(self) -> None: ...


_executor: ContextVar[Executor | None] = ContextVar("executor", default=None)


@contextmanager
def spread(jobs: int | None, cluster: str | None) -> Iterator[None]:
    """Run the pieces of the code inside there. With neither given, nothing changes."""
    executor: Executor | None = None
    if cluster is not None:
        require_extra("cluster", "--cluster")
        from secateur.workers.cluster import Cluster

        executor = Cluster(cluster)
    elif jobs and jobs > 1:
        from secateur.workers.processes import Processes

        executor = Processes(jobs)
    token = _executor.set(executor or _executor.get())
    try:
        yield
    finally:
        _executor.reset(token)
        if executor:
            executor.close()


def count() -> int:
    """How many pieces can run at once."""
    return executor.count() if (executor := _executor.get()) else 1


def is_remote() -> bool:
    return bool((executor := _executor.get()) and executor.remote)


def map(
    function: Callable[[Shared, Item], Piece],
    shared: Shared,
    items: Sequence[Item],
    name: Sequence[object],
    task: str,
    unit: str,
    size: Callable[[Item], int] = lambda _: 1,
) -> list[Piece]:
    """The results in order. With --resume each is kept, under the `name` and its item.

    So the name must hold all that a result depends on, besides the command's inputs.
    """
    store, found = pieces.current(), dict[int, Piece]()
    if store:
        prefix = pieces.digest(name)
        keys = [f"{prefix} {item}" for item in items]
        found = {k: piece for k, piece in enumerate(store.get(keys)) if piece is not None}
    missing, sizes = [k for k in range(len(items)) if k not in found], [size(x) for x in items]
    with (
        progress(task, unit, sum(sizes), sum(sizes[k] for k in found)) as bar,
        pieces.kept_in(None),
        closing(completed(function, shared, [items[k] for k in missing])) as results,
    ):
        for position, piece in results:
            found[k := missing[position]] = piece
            if store:
                store.put(keys[k], piece)
            bar.update(sizes[k])
    return [found[k] for k in range(len(items))]


def completed(
    function: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
) -> Generator[tuple[int, Result], None, None]:
    """Each result with its position, as they come. Of several errors, the earliest is raised."""
    executor = _executor.get()
    if executor is None or (len(items) < 2 and not executor.remote):
        yield from ((k, function(shared, item)) for k, item in enumerate(items))
        return
    waiting, room = enumerate(items), _QUEUED * executor.count()
    running: dict[Future[Result], int] = {}
    failed: dict[int, Future[Result]] = {}
    with executor.failures():
        while True:
            for k, item in islice(waiting, 0 if failed else room - len(running)):
                running[executor.submit(partial(_apply, function, item), shared)] = k
            if not any(k < min(failed, default=len(items)) for k in running.values()):
                break
            # Waking now and then lets the watch on memory in.
            if not (done := wait(running, 1, FIRST_COMPLETED).done):
                room = max(room, _QUEUED * executor.count())  # This also says if none is left.
            for future in done:
                if future.exception():
                    failed[running.pop(future)] = future
                else:
                    yield running.pop(future), future.result()
        if failed:
            failed[min(failed)].result()


def _apply(function: Callable[[Shared, Item], Result], item: Item, shared: Shared) -> Result:
    return function(shared, item)
