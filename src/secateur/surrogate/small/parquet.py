"""A table of objects as Parquet columns, and what it adds to the header."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from secateur.environments.atari import Game
from secateur.environments.outcomes import Outcome
from secateur.sprites.cast import KIND, Cast
from secateur.surrogate.small.objects import ObjectTable

HEADER = b"secateur.objects"
_FIELDS = ("family", "x", "y", "left", "top", "right", "bottom", "area", "vx", "vy", "id", "kind")


def write(table: ObjectTable, header: dict[str, Any], path: Path) -> None:
    header = header | {"actions": table.actions, "cast": table.cast.to_dict()}
    steps, objects = np.diff(table.first_row), pa.StructArray.from_arrays(table.objects.T, _FIELDS)
    columns = {
        "episode": np.repeat(np.arange(len(steps)), steps),
        "step": np.arange(len(table)) - np.repeat(table.first_row[:-1], steps),
        "scores": pa.FixedSizeListArray.from_arrays(table.scores.ravel(), len(table.actions)),
        "last_action": table.last_action,
        "screen": table.screen,
        "objects": pa.LargeListArray.from_arrays(table.first_object, objects),
    }
    whole = pa.table(columns, metadata={HEADER: json.dumps(header)})
    pq.write_table(whole, path, compression="zstd", write_page_checksum=True)


def read(
    file: pq.ParquetFile, header: dict[str, Any], game: Game, outcomes: tuple[Outcome, ...]
) -> ObjectTable:
    columns = file.read()
    objects, actions = columns["objects"].combine_chunks(), tuple(header["actions"])
    table = ObjectTable(
        env=game.id,
        actions=actions,
        agent=header["agent"],
        outcomes=outcomes,
        scores=pc.list_flatten(columns["scores"]).to_numpy().reshape(-1, len(actions)),
        last_action=columns["last_action"].to_numpy(),
        screen=columns["screen"].to_numpy(),
        game=game,
        restarts=header["restarts"],
        cast=Cast.from_dict(header["cast"]),
        first_object=np.append(0, objects.value_lengths().to_numpy().cumsum()),
        objects=np.column_stack([objects.flatten().field(key) for key in _FIELDS]),
    )
    known = np.isin(table.objects[:, KIND], range(len(table.cast.kinds))).all()
    known &= np.isin(table.last_action, range(len(actions))).all()
    if not known or len(table) != table.first_row[-1]:
        raise ValueError("its rows do not match its header")
    return table
