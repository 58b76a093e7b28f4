"""A tree's features, and the phrase for each test of one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.policies.tree import Tree, Turn
from secateur.surrogate.recording import LAST_ACTION

ABSENT = np.float32(-1e30)


class Column(NamedTuple):
    """`about` names the objects that it reads. `phrase` has a gap for an amount, which with
    `directions` (the negative one first) is of pixels. Where it has no value it is ABSENT, and
    `lacking` says what that means."""

    name: str
    about: tuple[str, ...]
    phrase: str
    directions: tuple[str, str] | None = None
    lacking: str = ""

    def says(self, threshold: float, above: bool, may_lack: bool) -> str:
        if self.about == (LAST_ACTION,):
            return self.phrase.replace("{}", "was" if above else "was not")
        if threshold <= ABSENT:
            return f"not ({self.lacking})" if above else self.lacking
        amount = self._amount(threshold, above)
        phrase = self.phrase
        if self.directions and threshold == 0 and not above:
            phrase = re.sub(r" (is|will)(?=( be| moving)? \{\})", r" \1 not", phrase)
        text = amount.join(phrase.rsplit("{}", 1))  # Not `format`: a user's name may have braces.
        return f"{text}, or {self.lacking}" if self.lacking and may_lack and not above else text

    def _amount(self, threshold: float, above: bool) -> str:
        bound = f"{'more than' if above else 'at most'} {threshold:.7g}"
        if not self.directions:
            return bound
        negative, positive = self.directions
        if threshold < 0:
            return f"{'less than' if above else 'at least'} {-threshold:.7g} px {negative}"
        return f"{bound} px {positive}" if threshold else positive


def last_action_columns(actions: Sequence[str]) -> list[Column]:
    return [
        Column(f"last action {name}", (LAST_ACTION,), f"last action {{}} {name}")
        for name in actions
    ]


def with_last_action(features: Floats, last: Ints, actions: int) -> Floats:
    return np.column_stack([features, np.eye(actions, dtype=np.float32)[last]])


def phrases(tree: Tree, columns: Sequence[Column], rows: Floats) -> dict[Turn, str]:
    """A phrase allows for an absent object only where some of the rows that get there lack it."""
    found, arriving = {}, {0: np.arange(len(rows))}
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        here, column, threshold = arriving.pop(node), int(tree.column[node]), tree.threshold[node]
        values = rows[here, column]
        for above, child in zip((False, True), tree.children[node].tolist(), strict=True):
            arriving[child] = here[(values > threshold) == above]
            found[Turn(node, above)] = columns[column].says(threshold, above, ABSENT in values)
    return found
