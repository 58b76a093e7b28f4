"""The smallest change that makes the tree act otherwise, put to the agent itself."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from secateur.arrays import Array, Floats, Ints
from secateur.checking.results import plain
from secateur.environments.simulator import View
from secateur.policies.tree import Tree
from secateur.surrogate.small.vectors import VectorSubject, VectorTable


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """If the object or value `name` moved by `move`, the tree would take `tree_action`.

    An object moves (right, down) in pixels, to the `box` where `frame` shows it. The agent then
    takes `agent_action`, and `confirmed` says whether that is the tree's new action. It is None if
    the agent took that action anyway, and both are with no agent to ask.
    """

    name: str
    move: tuple[float, ...]
    tree_action: str
    agent_action: str | None
    confirmed: bool | None
    box: tuple[int, ...] | None = None
    frame: Array | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {key: plain(part) for key, part in vars(self).items() if key != "frame"}


def confirms(before: int, after: int | np.integer, trees: int) -> bool | None:
    """From the agent's action before and after, and the tree's new one."""
    return None if before == after == trees else bool(after == trees)


def for_vector(
    data: VectorTable, tree: Tree, row: int, subject: VectorSubject
) -> Counterfactual | None:
    """A value goes to one that was observed. Its move is measured in standard deviations."""

    def act(rows: Floats) -> Ints:
        return data.taken(tree.act(rows), np.full(len(rows), row))

    found, before = [], act(data.features[row : row + 1])[0]
    for column in np.unique(tree.column[~tree.is_leaf]):
        values = np.unique(data.features[:, column])
        rows = data.features[[row] * len(values)]
        rows[:, column] = values
        if len(changed := np.flatnonzero(act(rows) != before)):
            moves = values[changed].astype(float) - data.features[row, column]
            k = np.abs(moves).argmin()
            found.append(
                (
                    abs(moves[k]) / data.features[:, column].std(),
                    column,
                    moves[k],
                    rows[changed[[k]]],
                )
            )
    if not found:
        return None
    _, column, move, moved = min(found, key=lambda each: each[:2])
    offered = None if data.offered is None else data.offered[row : row + 1]
    action, answer = (
        act(moved)[0],
        subject.scores(View([0], moved.astype(float), offered)).argmax(),
    )
    confirmed = confirms(data.action[row], answer, action)
    return Counterfactual(
        data.names[column], (float(move),), data.actions[action], data.actions[answer], confirmed
    )
