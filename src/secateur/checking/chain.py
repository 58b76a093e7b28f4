"""What is left of a model under a policy: a Markov chain or, where choices remain, an MDP.

Its states are numbered in search order, the initial ones first. In a DTMC, the choices of a state
are equally likely, so none remain. A policy that samples mixes the rows of its picks.
"""

import numpy as np

from secateur.arrays import Array, Bools, Floats, Ints, joined_ranges
from secateur.checking import blending
from secateur.checking.exploration import Reached
from secateur.checking.matrix import Matrix
from secateur.environments import rational
from secateur.environments.expansion import DEADLOCK, STAYING, UNCONTROLLED
from secateur.environments.space import StateSpace
from secateur.kernels import kernel
from secateur.prism.expressions import Expression, Type
from secateur.prism.program import RewardStructure

STAY = "(stay)"


class Chain:
    def __init__(self, space: StateSpace, reached: Reached) -> None:
        self.space, self.states = space, reached.states
        self.initial = np.arange(space.initial_count)
        self._choices, self.actions = _cut_out(space, reached)
        self._pickers = _pickers(reached)
        self.blend = self._blend(reached)
        self.matrix = self.blend.matrix(self._choices) if self.blend else self._choices
        self._exact: Matrix | None = None

    def exact_matrix(self) -> Matrix:
        if self._exact is None:
            choices = self._choices
            rows = (self._sources(), self.actions, choices.row_start, self.states[choices.targets])
            choices = choices._replace(probabilities=rational.probabilities(self.space, *rows))
            self._exact = self.blend.matrix(choices) if self.blend else choices.sorted()
        return self._exact

    def evaluate(self, expression: Expression, states: Ints, exact: bool = False) -> Array:
        if exact:
            return rational.evaluate(self.space, expression, self.states[states])
        return self.space.evaluate((expression,), self.states[states])[:, 0]

    def built_in_label(self, name: str) -> Bools:
        if name == "init":
            return np.arange(len(self.states)) < len(self.initial)
        return np.isin(self.states, self._sources()[self.actions == DEADLOCK])

    def start_chances(self) -> Floats:
        """For every state. Initial states with no chances of their own count alike."""
        chances, episodes = np.zeros(len(self.states)), self.space.program.episodes
        chances[self.initial] = (
            self.evaluate(episodes.start_chance, self.initial) if episodes else 1
        )
        return np.asarray(chances / chances.sum())

    def valuations(self, states: Ints) -> list[dict[str, int | bool]]:
        variables = self.space.program.variables
        columns = zip(variables, self.space.values(self.states[states]).T, strict=True)
        typed = [(column != 0 if v.type is Type.BOOL else column).tolist() for v, column in columns]
        names = [variable.name for variable in variables]
        return [dict(zip(names, row, strict=True)) for row in zip(*typed, strict=True)]

    def label(self, state: int) -> str | None:
        """That of the state's one command. `[]` is the empty label."""
        if self.blend or (action := self.actions[state]) == DEADLOCK:
            return None
        return STAY if action == STAYING else self.space.program.actions[action].name or "[]"

    def state_rewards(self, structure: RewardStructure, exact: bool = False) -> Array:
        if exact:
            return rational.reward(self.space, structure.state, self.states)
        return self.space.finite((structure.state,), self.states, "reward")[:, 0]

    def row_rewards(self, structure: RewardStructure, exact: bool = False) -> Array:
        """What a step by each row of `matrix` earns, the state's own reward included."""
        earn = rational.rewards if exact else StateSpace.rewards
        earned = earn(self.space, structure, self._sources(), self.actions)
        return self.blend.average(earned) if self.blend else earned

    def _blend(self, reached: Reached) -> blending.Blend | None:
        first_row, several = self._choices.first_row, self._choices.has_choices
        if several and self.space.program.type == "mdp":
            # Below 0, an action is a self-loop that stands for a pick.
            own = (self.actions < 0) | (self.space.controller[self.actions] != UNCONTROLLED)
            return reached.shares and blending.with_choices(first_row, reached.shares, own)
        return blending.evenly(first_row, reached.shares) if several or reached.shares else None

    def _sources(self) -> Ints:
        return self._pickers[self._choices.row_states()]


def _pickers(reached: Reached) -> Ints:
    """The state of each pick."""
    return reached.states[reached.shares.owners] if reached.shares else reached.states


def _cut_out(space: StateSpace, reached: Reached) -> tuple[Matrix, Ints]:
    """The reached rows of the space, grouped by pick, and the action of each."""
    graph = space.graph
    first, end = graph.slots[_pickers(reached), reached.picks].astype(np.int64).T
    first_row = np.append(0, np.cumsum(end - first))
    rows = joined_ranges(first, end)
    row_start = np.append(0, np.cumsum(graph.row_start[rows + 1] - graph.row_start[rows]))
    entries, count = row_start[-1], len(reached.states)
    in_order = np.array_equal(reached.states, np.arange(count))
    whole = count == len(space)
    if in_order and whole and np.array_equal(first, first_row[:-1]):  # Fresh: nothing to copy.
        targets, probabilities = graph.targets[:entries], graph.probabilities[:entries]
    else:
        targets, probabilities = np.empty(entries, np.uint32), np.empty(entries)
        source = (graph.row_start, graph.targets, graph.probabilities)
        _copy_rows(*source, rows, reached.position, targets, probabilities)
    return Matrix(first_row, row_start, targets, probabilities), graph.row_action[rows]


@kernel
def _copy_rows(
    row_start: Ints,
    targets: Ints,
    probabilities: Floats,
    rows: Ints,
    position: Ints,
    new_targets: Ints,
    new_probabilities: Floats,
) -> None:
    copied = np.uint64(0)
    for row in rows:
        for entry in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
            new_targets[copied] = position[targets[entry]] - 1
            new_probabilities[copied] = probabilities[entry]
            copied += np.uint64(1)
