"""Why the tree acts as it does at one step, and which sprites count over many."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from secateur.arrays import Ints
from secateur.policies.tree import Tree
from secateur.sprites.scene import Sprite
from secateur.surrogate.paper.table import Table
from secateur.surrogate.shapley import Decision, shapley_values


@dataclass(frozen=True)
class Reason:
    """A sprite, the `feature` of it that counts most, and that feature's value and Shapley value.

    `sprite` stands at its place in the frame if it is `present`. It is None for the last action.
    """

    name: str
    feature: str
    value: int
    shapley: float
    present: bool
    sprite: Sprite | None = field(repr=False, compare=False)


@dataclass(frozen=True, eq=False)
class StepExplanation(Decision):
    """`reasons` ranks the sprites."""

    reasons: tuple[Reason, ...] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        reasons = [{k: v for k, v in vars(r).items() if k != "sprite"} for r in self.reasons]
        return super().to_dict() | {"reasons": reasons}


class Rank(NamedTuple):
    """The mean size of a sprite's largest Shapley value, and its feature that counts most."""

    name: str
    feature: str
    shapley: float


def explain_step(table: Table, tree: Tree, episode: int, step: int) -> StepExplanation:
    row, vocabulary = table.row(episode, step), table.vocabulary
    probabilities = tree.probabilities(table.features[row : row + 1])[0]
    action, inputs, shown = int(probabilities.argmax()), table.values(row), table.sprites(row)
    values = shapley_values(tree, inputs, action)
    reasons: dict[int, Reason] = {}
    for column in np.argsort(-np.abs(values), kind="stable")[: np.count_nonzero(values)].tolist():
        if (slot := vocabulary.slot_of(column)) in reasons:
            continue
        reasons[slot] = Reason(
            name=vocabulary.slot_name(slot),
            feature=vocabulary.column_name(column),
            value=int(inputs[column]),
            shapley=float(values[column]),
            present=slot < 0 or slot in shown,
            sprite=shown.get(slot, vocabulary.look(slot)) if slot >= 0 else None,
        )
    return StepExplanation(
        episode=int(episode),
        step=int(step),
        agent_action=table.game.actions[table.action[row]],
        tree_action=table.game.actions[action],
        probability=float(probabilities[action]),
        base=float(tree.shares[0, action]),
        values=values,
        reasons=tuple(reasons.values()),
    )


def rank_sprites(table: Table, tree: Tree, rows: Ints) -> tuple[Rank, ...]:
    """By the Shapley values for the tree's own action at each of the rows."""
    vocabulary = table.vocabulary
    slots = np.array([vocabulary.slot_of(column) for column in range(vocabulary.width)]) + 1
    by_slot, by_column = np.zeros(len(vocabulary.slots) + 1), np.zeros(vocabulary.width)
    actions = tree.probabilities(table.features[rows]).argmax(axis=1)
    for row, action in zip(rows, actions, strict=True):
        sizes, largest = np.abs(shapley_values(tree, table.values(row), action)), 0 * by_slot
        np.maximum.at(largest, slots, sizes)
        by_slot, by_column = by_slot + largest / len(rows), by_column + sizes
    ranks = []
    for slot in np.argsort(-by_slot, kind="stable")[: np.count_nonzero(by_slot)].tolist():
        first, end = np.searchsorted(slots, [slot, slot + 1])
        feature = vocabulary.column_name(first + by_column[first:end].argmax())
        ranks.append(Rank(vocabulary.slot_name(slot - 1), feature, float(by_slot[slot])))
    return tuple(ranks)
