"""A game's table as a Parquet file and its tree as JSON, from either recipe.

docs/formats.md gives the formats. A table's recipe is told by the key of its header.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from secateur import limits
from secateur.environments.atari import Game
from secateur.environments.outcomes import Outcome
from secateur.errors import InputError
from secateur.files import PathLike, atomic, read_bytes, reading, write_text
from secateur.policies.binding import require_version
from secateur.surrogate.paper import parquet as paper
from secateur.surrogate.paper.player import TreeAgent
from secateur.surrogate.paper.table import Table
from secateur.surrogate.small import parquet as small
from secateur.surrogate.small.objects import ObjectTable
from secateur.surrogate.small.player import ObjectTree

FORMAT_VERSION = 1
_WIDTHS = {"INT32": 4, "FLOAT": 4, "BYTE_ARRAY": 4}
_MALFORMED = (ValueError, KeyError, TypeError, OverflowError, RecursionError)


def save_tree(agent: TreeAgent | ObjectTree, path: PathLike) -> None:
    data = {"format_version": FORMAT_VERSION, **agent.to_dict()}
    write_text(path, json.dumps(data, separators=(",", ":")))


def load_tree(path: PathLike) -> TreeAgent | ObjectTree:
    """Open a tree that `explain` wrote, as a pixel agent."""
    with _expecting("a tree", path):
        data = json.loads(read_bytes(path, limits.JSON_SIZE))
        require_version(data["format_version"], FORMAT_VERSION, str(path))
        return ObjectTree.from_dict(data) if "cast" in data else TreeAgent.from_dict(data)


def save_table(table: Table | ObjectTable, path: PathLike) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "game": asdict(table.game),
        "agent": table.agent,
        "restarts": table.restarts,
        "episodes": [outcome._asdict() for outcome in table.outcomes],
    }
    with atomic(path) as draft:
        if isinstance(table, Table):
            paper.write(table, header, draft)
        else:
            small.write(table, header, draft)


def load_table(path: PathLike) -> Table | ObjectTable:
    """Open a feature table that `explain` wrote."""
    with reading(path) as file, file.open("rb") as stream, _expecting("a feature table", path):
        return _read(_open(stream, str(path)), str(path))


@contextmanager
def _expecting(what: str, path: PathLike) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_MALFORMED, pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged, or is not {what}: {error}") from None


def _open(stream: IO[bytes], name: str) -> pq.ParquetFile:
    """A run of equal values takes next to no space even before compression, so the values are
    counted too. Text stays in its dictionary, as one long word could be repeated in every row."""
    metadata, size = pq.read_metadata(stream), 0
    columns = list(metadata.schema)
    widths = [_WIDTHS.get(column.physical_type, max(column.length, 8)) for column in columns]
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk, width in zip(map(group.column, range(len(widths))), widths, strict=True):
            values = max(chunk.num_values, group.num_rows, 0)
            size += max(chunk.total_uncompressed_size, values * width)
    limits.TABLE_SIZE.require(size, f"{name} unpacks to {{}}")
    texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
    return pq.ParquetFile(stream, read_dictionary=texts, page_checksum_verification=True)


def _read(file: pq.ParquetFile, name: str) -> Table | ObjectTable:
    metadata = file.metadata.metadata or {}
    for key, read in ((small.HEADER, small.read), (paper.HEADER, paper.read)):
        if key in metadata:
            header = json.loads(metadata[key])
            require_version(header["format_version"], FORMAT_VERSION, name)
            outcomes = tuple(Outcome(**each) for each in header["episodes"])
            if file.metadata.num_rows != sum(outcome.steps for outcome in outcomes):
                raise ValueError("its rows do not match its episodes")
            return read(file, header, Game(**header["game"]), outcomes)
    raise InputError(f"{name} is not a feature table as explain wrote it: it has no header")
