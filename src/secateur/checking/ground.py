"""An arena as a smaller policy sees it, beside the policy that it is to replace."""

import numpy as np

from secateur.arrays import Bools, Floats, Ints, distinct_rows
from secateur.checking.arena import Arena
from secateur.checking.control import REFUSED, Control
from secateur.policies.network import Network

_AGREEMENT_STEPS = 100


class Ground:
    """Each of the pupil's `observations` stands for all the states that look so. A policy's
    *choices* are an action for each of them, among those `allowed` to compete.

    `original` has the teacher's row in each state, and `reached` the states that it reaches.
    """

    def __init__(self, teacher: Control, network: Network, pupil: Control) -> None:
        known = len(teacher.space)
        self.arena = arena = Arena(teacher)
        self.matrix, self.reached = arena.matrix.sparse(), arena.states < known
        self._asked = asked = np.flatnonzero(arena.enabled.any(axis=1))
        picks = teacher.decide(network, arena.states[asked]).picks
        self.original = arena.matrix.first_row[:-1].copy()
        self.original[asked[picks >= 0]] = arena.row_of[asked, picks][picks >= 0]
        seen = pupil.observe(arena.states[asked])
        allowed = arena.enabled[asked] | (pupil.binding.disabled != "mask")
        first, self._views = distinct_rows(np.column_stack([seen, allowed]))
        self.observations, self.allowed = seen[first], allowed[first]
        # Rows that lead to the same states have the same mark.
        marks = np.asarray(self.matrix @ np.random.default_rng(0).random(len(arena.states)))
        self.strays: Bools = (marks[arena.chosen] != marks[self.original, None]) & (
            arena.chosen != REFUSED
        )

    def met(self) -> Floats:
        """The observations of the states that the teacher reaches."""
        return self.observations[np.unique(self._views[self.reached[self._asked]])]

    def rows(self, choices: Ints) -> Ints:
        """Each state's row. The teacher steps in where a choice would be refused."""
        rows, asked = self.original.copy(), self._asked
        chosen = self.arena.chosen[asked, choices[self._views]]
        rows[asked] = np.where(chosen == REFUSED, rows[asked], chosen)
        return rows

    def pooled(self, by_state: Floats) -> Floats:
        """From costs for (states, actions) to (observations, actions), with 0 for the best."""
        columns = [np.bincount(self._views, each) for each in by_state[self._asked].T]
        return np.asarray((sums := np.column_stack(columns)) - sums.min(axis=1, keepdims=True))

    def agreement(self, choices: Ints) -> float:
        """The share of the teacher's visits, in its first steps, on which the choices do as it
        does. A state where every action leads to the same place does not count."""
        turned, mass = self.matrix[self.original].T, self.arena.start_chances()
        visits: Floats = np.zeros(len(mass))
        for _ in range(_AGREEMENT_STEPS):
            visits, mass = visits + mass, turned @ mass
        counted = visits * self.strays.any(axis=1)
        differing = counted[self.rows(choices) != self.original].sum()
        return float(1 - differing / counted.sum()) if differing else 1.0
