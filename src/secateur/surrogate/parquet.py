"""A feature table as a Parquet file. docs/explaining.md gives the format."""

import json
from dataclasses import asdict
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from secateur import limits
from secateur.arrays import Array
from secateur.environments.atari import Game
from secateur.environments.outcomes import Outcome
from secateur.errors import InputError
from secateur.files import PathLike, atomic, reading
from secateur.policies.binding import require_version
from secateur.surrogate.small import storage
from secateur.surrogate.small.objects import ObjectTable
from secateur.surrogate.table import Table
from secateur.surrogate.vocabulary import QUANTITIES, Sighting, Vocabulary

FORMAT_VERSION = 1
_HEADER = b"secateur"
_WIDTHS = {"INT32": 4, "FLOAT": 4, "BYTE_ARRAY": 4}


def save_table(table: Table, path: PathLike) -> None:
    """Each episode is a row group, so that no more than one is held as text at a time."""
    header = {
        "format_version": FORMAT_VERSION,
        "game": asdict(table.game),
        "agent": table.agent,
        "restarts": table.restarts,
        "shape": table.shape,
        "episodes": [outcome._asdict() for outcome in table.outcomes],
        "vocabulary": table.vocabulary.to_dict(),
    }
    names = _slot_names(table.vocabulary)
    schema = _episode(table, 0, names).schema
    with (
        atomic(path) as draft,
        pq.ParquetWriter(draft, schema, compression="zstd", write_page_checksum=True) as writer,
    ):
        writer.add_key_value_metadata({_HEADER: json.dumps(header)})
        for episode in range(len(table.outcomes)):
            writer.write_table(_episode(table, episode, names))


def load_table(path: PathLike) -> Table | ObjectTable:
    """Open a feature table that `explain` wrote."""
    with reading(path) as file, file.open("rb") as stream:
        try:
            return _read(_open(stream, str(path)), str(path))
        except InputError:
            raise
        except (
            pa.ArrowException,
            OSError,
            ValueError,
            KeyError,
            TypeError,
            RecursionError,
        ) as error:
            raise InputError(f"{path} is damaged, or is not a feature table: {error}") from None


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


def _slot_names(vocabulary: Vocabulary) -> pa.Array:
    return pa.array(map(vocabulary.slot_name, range(len(vocabulary.slots))), pa.string())


def _episode(table: Table, episode: int, names: pa.Array) -> pa.Table:
    first, end = table.first_row[episode : episode + 2]
    starts = table.first_sprite[first : end + 1]
    slots, values = (part[starts[0] : starts[-1]] for part in table.sightings)
    sprites = pa.StructArray.from_arrays([names.take(slots), *values.T], ["name", *QUANTITIES])
    actions = pa.array(table.game.actions)
    return pa.table(
        {
            "episode": np.full(end - first, episode, np.int32),
            "step": np.arange(end - first, dtype=np.int32),
            "action": actions.take(table.action[first:end]),
            "last_action": actions.take(table.last_action[first:end]),
            "screen": table.screen[first:end],
            "background": pa.FixedSizeListArray.from_arrays(table.background[first:end].ravel(), 3),
            "sprites": pa.ListArray.from_arrays((starts - starts[0]).astype(np.int32), sprites),
        }
    )


def _read(file: pq.ParquetFile, name: str) -> Table | ObjectTable:
    if storage.HEADER in (metadata := file.metadata.metadata or {}):
        header = json.loads(metadata[storage.HEADER])
        require_version(header["format_version"], storage.FORMAT_VERSION, name)
        return storage.objects_from(header, file.read())
    if _HEADER not in metadata:
        raise InputError(f"{name} is not a feature table as explain wrote it: it has no header")
    header = json.loads(metadata[_HEADER])
    require_version(header["format_version"], FORMAT_VERSION, name)
    game, vocabulary = Game(**header["game"]), Vocabulary.from_dict(header["vocabulary"])
    outcomes = tuple(Outcome(**each) for each in header["episodes"])
    if file.metadata.num_rows != sum(outcome.steps for outcome in outcomes):
        raise ValueError("its rows do not match its episodes")
    actions, names = pa.array(game.actions), _slot_names(vocabulary)

    def arrays(group: pa.Table) -> tuple[Array, ...]:
        sprites = group["sprites"].combine_chunks()
        seen = sprites.flatten()
        return (
            *(
                _places(group[key].combine_chunks(), actions).astype(np.int8)
                for key in ("action", "last_action")
            ),
            group["screen"].to_numpy(),
            pc.list_flatten(group["background"]).to_numpy().reshape(-1, 3),
            sprites.value_lengths().to_numpy(),
            _places(seen.field("name"), names),
            np.column_stack([seen.field(key) for key in QUANTITIES]),
        )

    groups = [arrays(file.read_row_group(k)) for k in range(file.num_row_groups)]
    action, last, screen, background, counts, *seen = map(np.concatenate, zip(*groups, strict=True))
    return Table(
        *(game, header["agent"], header["restarts"], outcomes, vocabulary, tuple(header["shape"])),
        *(action, last, screen, background, np.append(0, counts.cumsum()), Sighting(*seen)),
    )


def _places(names: pa.DictionaryArray, known: pa.Array) -> Array:
    places = pc.index_in(names.dictionary, known).take(names.indices)
    if places.null_count:
        raise ValueError("it names a sprite or an action that its header lacks")
    return np.asarray(places)
