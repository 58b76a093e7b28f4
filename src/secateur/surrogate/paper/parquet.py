"""A table of sprites as Parquet columns, and what it adds to the header."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from secateur.arrays import Array
from secateur.environments.atari import Game
from secateur.environments.outcomes import Outcome
from secateur.surrogate.paper.table import Table
from secateur.surrogate.paper.vocabulary import QUANTITIES, Sighting, Vocabulary

HEADER = b"secateur"


def write(table: Table, header: dict[str, Any], path: Path) -> None:
    """Each episode is a row group, so that no more than one is held as text at a time."""
    header = header | {"shape": table.shape, "vocabulary": table.vocabulary.to_dict()}
    names = _slot_names(table.vocabulary)
    schema = _episode(table, 0, names).schema
    with pq.ParquetWriter(path, schema, compression="zstd", write_page_checksum=True) as writer:
        writer.add_key_value_metadata({HEADER: json.dumps(header)})
        for episode in range(len(table.outcomes)):
            writer.write_table(_episode(table, episode, names))


def read(
    file: pq.ParquetFile, header: dict[str, Any], game: Game, outcomes: tuple[Outcome, ...]
) -> Table:
    vocabulary = Vocabulary.from_dict(header["vocabulary"])
    actions, names = pa.array(game.actions), _slot_names(vocabulary)
    groups = [_arrays(file.read_row_group(k), actions, names) for k in range(file.num_row_groups)]
    action, last, screen, background, counts, *seen = map(np.concatenate, zip(*groups, strict=True))
    return Table(
        game=game,
        agent=header["agent"],
        restarts=header["restarts"],
        outcomes=outcomes,
        vocabulary=vocabulary,
        shape=tuple(header["shape"]),
        action=action,
        last_action=last,
        screen=screen,
        background=background,
        first_sprite=np.append(0, counts.cumsum()),
        sightings=Sighting(*seen),
    )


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


def _arrays(group: pa.Table, actions: pa.Array, names: pa.Array) -> tuple[Array, ...]:
    sprites = group["sprites"].combine_chunks()
    seen = sprites.flatten()
    return (
        _places(group["action"].combine_chunks(), actions).astype(np.int8),
        _places(group["last_action"].combine_chunks(), actions).astype(np.int8),
        group["screen"].to_numpy(),
        pc.list_flatten(group["background"]).to_numpy().reshape(-1, 3),
        sprites.value_lengths().to_numpy(),
        _places(seen.field("name"), names),
        np.column_stack([seen.field(key) for key in QUANTITIES]),
    )


def _places(names: pa.DictionaryArray, known: pa.Array) -> Array:
    places = pc.index_in(names.dictionary, known).take(names.indices)
    if places.null_count:
        raise ValueError("it names a sprite or an action that its header lacks")
    return np.asarray(places)
