"""A game's objects as a Parquet file, and its tree as JSON. docs/explaining.md has both."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from secateur.environments.atari import Game
from secateur.environments.outcomes import Outcome
from secateur.files import PathLike, atomic, write_text
from secateur.policies.tree import Tree
from secateur.sprites.cast import KIND, Cast
from secateur.surrogate.small.columns import last_action_columns
from secateur.surrogate.small.games import ObjectTree
from secateur.surrogate.small.objects import ObjectTable

FORMAT_VERSION = 1
HEADER = b"secateur.objects"
_FIELDS = ("family", "x", "y", "left", "top", "right", "bottom", "area", "vx", "vy", "id", "kind")


def save_objects(table: ObjectTable, path: PathLike) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "game": asdict(table.game),
        "agent": table.agent,
        "actions": table.actions,
        "restarts": table.restarts,
        "episodes": [outcome._asdict() for outcome in table.outcomes],
        "cast": table.cast.to_dict(),
    }
    steps, objects = np.diff(table.first_row), pa.StructArray.from_arrays(table.objects.T, _FIELDS)
    columns = {
        "episode": np.repeat(np.arange(len(steps)), steps),
        "step": np.arange(len(table)) - np.repeat(table.first_row[:-1], steps),
        "scores": pa.FixedSizeListArray.from_arrays(table.scores.ravel(), len(table.actions)),
        "last_action": table.last_action,
        "screen": table.screen,
        "objects": pa.LargeListArray.from_arrays(table.first_object, objects),
    }
    with atomic(path) as draft:
        whole = pa.table(columns, metadata={HEADER: json.dumps(header)})
        pq.write_table(whole, draft, compression="zstd", write_page_checksum=True)


def objects_from(header: Mapping[str, Any], columns: pa.Table) -> ObjectTable:
    objects, actions = columns["objects"].combine_chunks(), tuple(header["actions"])
    table = ObjectTable(
        env=header["game"]["id"],
        actions=actions,
        agent=header["agent"],
        outcomes=tuple(Outcome(**each) for each in header["episodes"]),
        scores=pc.list_flatten(columns["scores"]).to_numpy().reshape(-1, len(actions)),
        last_action=columns["last_action"].to_numpy(),
        screen=columns["screen"].to_numpy(),
        game=Game(**header["game"]),
        restarts=header["restarts"],
        cast=Cast.from_dict(header["cast"]),
        first_object=np.append(0, objects.value_lengths().to_numpy().cumsum()),
        objects=np.column_stack([objects.flatten().field(key) for key in _FIELDS]),
    )
    known = np.isin(table.objects[:, KIND], range(len(table.cast.kinds))).all()
    if not (
        known
        and len(table) == table.first_row[-1]
        and set(table.last_action) <= set(range(len(actions)))
    ):
        raise ValueError("its rows do not match its header")
    return table


def save_object_tree(agent: ObjectTree, path: PathLike) -> None:
    data = {
        "format_version": FORMAT_VERSION,
        "game": agent.game,
        "actions": agent.actions,
        "restarts": agent.restarts,
        "columns": _columns(agent),
        "nodes": agent.tree.to_lists(),
        "cast": agent.cast.to_dict(),
    }
    write_text(path, json.dumps(data, separators=(",", ":")))


def object_tree_from(data: Mapping[str, Any]) -> ObjectTree:
    tree, cast = Tree.from_lists(data["nodes"]), Cast.from_dict(data["cast"])
    agent = ObjectTree(tree, cast, data["game"], tuple(data["actions"]), data["restarts"])
    if _columns(agent) != data["columns"] or not tree.is_whole(
        len(data["columns"]), len(agent.actions)
    ):
        raise ValueError("its nodes do not form a tree over its columns")
    return agent


def _columns(agent: ObjectTree) -> list[str]:
    return [each.name for each in agent.relations.columns + last_action_columns(agent.actions)]
