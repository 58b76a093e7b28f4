"""`--resume`: finished pieces of work in a folder, beside what they were made from.

The folder has one SQLite file, so that neither a kill nor a full disk leaves half a piece. A piece
is named arrays and JSON values, and so holds no code.
"""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from secateur.errors import InputError

FORMAT_VERSION = 1

Piece: TypeAlias = dict[str, Any]

_ROUNDING = 1e-4  # Of the largest number: what another machine may change in a network's scores.
_MASKED = -1e6  # Times the highest score. A lower one stands for an action that is ruled out.


class Store:
    """Inputs are written with the first piece that follows them. So a mistyped command does not
    spoil the folder, and of two runs that begin in it together, only one kind of work gets in.

    `code` gives a digest for each module of the user's that the run has imported by then.
    """

    def __init__(self, folder: Path, code: Callable[[], Mapping[str, str]]) -> None:
        self._folder, self._code, self._unwritten = folder, code, dict[str, Piece]()
        with self._failures():
            self._base = sqlite3.connect(folder / "pieces.sqlite")
            ((version,),) = self._base.execute("PRAGMA user_version")
            if version > FORMAT_VERSION:
                raise InputError(f"{folder} was written by a later Secateur. Upgrade to open it.")
            for table in ("inputs", "pieces"):
                columns = "(key TEXT PRIMARY KEY, json TEXT NOT NULL, arrays BLOB NOT NULL)"
                self._base.execute(f"CREATE TABLE IF NOT EXISTS {table} {columns}")
            self._base.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            with self._base:  # Earlier versions wrote inputs at once.
                self._base.execute("DELETE FROM inputs WHERE NOT EXISTS (SELECT * FROM pieces)")

    def get(self, keys: Sequence[str]) -> list[Piece | None]:
        for module, code in self._code().items():
            self.require_same(f"module {module}", {f"the code of {module}": code})
        return [self._read("pieces", key) for key in keys]

    def put(self, key: str, piece: Piece) -> None:
        with self._failures(), self._base:
            for topic, facts in self._unwritten.items():
                self._write("inputs", topic, facts)
                self._compare(self._read("inputs", topic) or {}, facts)
            self._write("pieces", key, piece)
        self._unwritten.clear()

    def require_same(self, topic: str, facts: Piece) -> None:
        """Facts are named as the user knows them. Arrays need agree only up to rounding."""
        if (stored := self._read("inputs", topic)) is None:
            stored = self._unwritten.setdefault(topic, facts)
        self._compare(stored, facts)

    def close(self) -> None:
        self._base.close()

    def _compare(self, stored: Piece, facts: Piece) -> None:
        for name in dict.fromkeys([*facts, *stored]):
            if not _alike(stored.get(name), facts.get(name)):
                raise InputError(
                    f"{self._folder} holds work that was made from other inputs: {name} differs. "
                    "Give the same to continue it, or another --resume to start afresh."
                )

    def _read(self, table: str, key: str) -> Piece | None:
        with self._failures():
            query = f"SELECT json, arrays FROM {table} WHERE key = ?"
            row = self._base.execute(query, [key]).fetchone()
            return row and json.loads(row[0]) | load(row[1])  # type: ignore[no-any-return]

    def _write(self, table: str, key: str, piece: Piece) -> None:
        """What is there already stays."""
        arrays = {k: np.ascontiguousarray(v) for k, v in piece.items() if isinstance(v, np.ndarray)}
        rest = json.dumps(
            {k: v for k, v in piece.items() if k not in arrays}, default=np.generic.item
        )
        query = f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?)"
        self._base.execute(query, [key, rest, save(arrays)])

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, json.JSONDecodeError, SafetensorError) as error:
            raise InputError(f"cannot keep work in {self._folder}: {error}") from None


_store: ContextVar[Store | None] = ContextVar("store", default=None)


def current() -> Store | None:
    return _store.get()


@contextmanager
def kept_in(store: Store | None) -> Iterator[None]:
    token = _store.set(store)
    try:
        yield
    finally:
        _store.reset(token)


def digest(thing: object) -> str:
    """Of plain data, arrays and our own dataclasses. Anything else counts for nothing."""
    text = json.dumps(thing, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()


def _plain(thing: Any) -> object:
    if isinstance(thing, np.ndarray):
        return thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()
    if isinstance(thing, np.generic):
        return thing.item()
    if is_dataclass(thing) and type(thing).__module__.startswith("secateur."):
        return [getattr(thing, field.name) for field in fields(thing)]
    return dict(thing) if isinstance(thing, Mapping) else None


def _alike(old: Any, new: Any) -> bool:
    if not (isinstance(old, np.ndarray) and isinstance(new, np.ndarray)):
        return bool(np.array_equal(old, new))
    finite = old[np.isfinite(old)]
    masked = finite / max(abs(finite.max(initial=-np.inf)), 1) < _MASKED
    margin = _ROUNDING * np.abs(finite[~masked]).max(initial=0)
    return old.shape == new.shape and np.allclose(old, new, _ROUNDING, margin, equal_nan=True)
