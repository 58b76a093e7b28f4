"""Why a small tree acts as it does: its path, and the Shapley values of what it reads.

A feature that relates two objects gives half of its value to each.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.policies.tree import Tree, Turn
from secateur.surrogate.shapley import Decision, shapley_values
from secateur.surrogate.small.columns import phrases
from secateur.surrogate.small.datasets import Dataset


class Reason(NamedTuple):
    """An object, its Shapley value, and the feature of it that counts most."""

    name: str
    shapley: float
    feature: str


@dataclass(frozen=True, eq=False)
class Why(Decision):
    """`path` has the tests that lead to the tree's action, each `about` an object, without
    those that a later one implies. The `reasons` have the same sum as the columns' values."""

    path: tuple[str, ...]
    about: tuple[str, ...]
    reasons: tuple[Reason, ...]


class Reasoner:
    def __init__(self, data: Dataset, tree: Tree) -> None:
        self.data, self.tree = data, tree
        self._names = list(dict.fromkeys(name for each in data.columns for name in each.about))
        shares = [[(name in c.about) / len(c.about) for c in data.columns] for name in self._names]
        self._shares = np.array(shares)

    @cached_property
    def phrases(self) -> dict[Turn, str]:
        return phrases(self.tree, self.data.columns, self.data.features)

    def values(self, row: int) -> Floats:
        """For the tree's own action."""
        inputs = self.data.features[row]
        return shapley_values(self.tree, inputs, int(self.tree.act(inputs[None])[0]))

    def why(self, episode: int, step: int) -> Why:
        data, tree, row = self.data, self.tree, self.data.row(episode, step)
        node, turns = 0, dict[tuple[int, bool], Turn]()
        while not tree.is_leaf[node]:
            column = int(tree.column[node])
            above = bool(data.features[row, column] > tree.threshold[node])
            turns[column, above] = Turn(node, above)  # It implies the one that it replaces.
            node = int(tree.children[node, int(above)])
        path = [self.phrases[turn] for turn in turns.values()]
        about = [data.columns[column].about[0] for column, _ in turns]
        action, values = int(tree.actions[node]), self.values(row)
        if (taken := data.taken(np.array([action]), np.array([row]))[0]) != action:
            path.append(f"{data.actions[action]} is not offered")
            about.append("")
        return Why(
            episode=int(episode),
            step=int(step),
            agent_action=data.actions[data.action[row]],
            tree_action=data.actions[taken],
            probability=float(tree.shares[node, action]),
            base=float(tree.shares[0, action]),
            path=tuple(path),
            about=tuple(about),
            reasons=self._ranked(self._shares @ values, np.abs(values)),
            values=values,
        )

    def ranking(self, rows: Ints) -> tuple[Reason, ...]:
        """By the mean size of each object's value."""
        values = np.array([self.values(row) for row in rows.tolist()])
        credits = np.abs(values @ self._shares.T).mean(axis=0)
        return self._ranked(credits, np.abs(values).sum(axis=0))

    def _ranked(self, credits: Floats, sizes: Floats) -> tuple[Reason, ...]:
        """`credits` has a value for each object, and `sizes` for each column."""
        order = np.argsort(-np.abs(credits), kind="stable")[: np.count_nonzero(credits)]
        features = [self.data.columns[k].name for k in (sizes * (self._shares > 0)).argmax(axis=1)]
        return tuple(Reason(self._names[k], float(credits[k]), features[k]) for k in order)
