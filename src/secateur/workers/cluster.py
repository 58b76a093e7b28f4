"""Workers of a Dask cluster. They share no files with the client, and may come and go."""

import asyncio
import logging
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker, WorkerPlugin, get_worker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError
from threadpoolctl import threadpool_limits

from secateur import limits
from secateur.errors import InputError, LimitError
from secateur.workers.parcels import Parcel, pack

_CONNECTING_SECONDS, _CLOSING_SECONDS = 10, 3
_LOST = (CancelledError, ConnectionError, TimeoutError, CommClosedError, ClosedClientError)
_LOGS = tuple(map(logging.getLogger, ("distributed.client", "tornado.application")))


class _Delivery(WorkerPlugin):  # type: ignore[misc]
    """The scheduler hands it to every worker once, also to one that joins later."""

    def __init__(self, packed: bytes) -> None:
        self.name, self._packed, self._version = f"secateur-{uuid4()}", packed, version("secateur")

    def setup(self, worker: object) -> None:
        self.parcel = Parcel(self._packed)
        self.fault = self._version != (own := version("secateur")) and (
            f"a worker has Secateur {own}, and the client {self._version}"
        )


class _Settings:
    """The depth of recursion and the threads of BLAS belong to the whole process. A piece that ends
    must not put them back while a piece in another thread still runs."""

    def __init__(self) -> None:
        self._lock, self._pieces, self._held = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._pieces:
                self._held.enter_context(limits.deep_nesting())
                self._held.enter_context(threadpool_limits(1, "blas"))
            self._pieces += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._pieces -= 1
            if not self._pieces:
                self._held.close()


_SETTINGS = _Settings()


class Cluster:
    remote = True

    def __init__(self, address: str) -> None:
        self._address, self._sent = address, dict[int, tuple[object, str]]()
        try:
            self._client = Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at --cluster {address}: {error}"
            ) from None
        self._executor = self._client.get_executor(pure=False)
        for log in _LOGS:
            log.addFilter(self._is_news)

    def count(self) -> int:
        with self.failures():
            if not self._client.nthreads():
                print(f"Waiting for a worker to join {self._address}.", file=sys.stderr)
                self._client.wait_for_workers(1)
            return max(1, sum(self._client.nthreads().values()))

    def submit(self, function: Callable[[Any], Any], shared: object) -> Future[Any]:
        if id(shared) not in self._sent:
            delivery = _Delivery(pack(shared, with_code=True))
            self._sent[id(shared)] = shared, delivery.name
            try:
                self._client.register_plugin(delivery)
            except ImportError as error:
                raise InputError(f"the cluster lacks what the client has: {error}") from None
        piece = (self._sent[id(shared)][1], pack(function, with_code=True), dict(limits.stated()))
        return self._executor.submit(_run, *piece)  # type: ignore[no-any-return]

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker:
            raise LimitError(
                "one piece has killed several workers, as happens when memory runs out. Raise "
                "their --memory-limit."
            ) from None
        except _LOST:
            raise InputError(f"the scheduler at {self._address} is gone") from None

    def close(self) -> None:
        """Dask would wait without end for a scheduler or a worker that does not answer."""
        (closing := threading.Thread(target=self._leave, daemon=True)).start()
        closing.join(_CLOSING_SECONDS)

    def _leave(self) -> None:
        with suppress(Exception):  # A scheduler that is gone holds nothing.
            for _, name in self._sent.values() if self._client.status == "running" else ():
                self._client.unregister_worker_plugin(name)
        with suppress(Exception):
            self._client.close()
        for log in _LOGS:
            log.removeFilter(self._is_news)

    def _is_news(self, record: logging.LogRecord) -> bool:
        """Dask logs a traceback for each call that a closed connection cuts off."""
        error = record.exc_info and record.exc_info[1]
        return not isinstance(error, (*_LOST, asyncio.CancelledError))


def _run(name: str, function: bytes, amounts: Mapping[str, int]) -> Any:
    delivery = get_worker().plugins[name]
    if delivery.fault:
        raise InputError(delivery.fault)
    with _SETTINGS:
        return delivery.parcel.run(function, amounts)
