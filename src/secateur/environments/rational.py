"""Probabilities and rewards as the fractions that the model's text spells.

The doubles in a space only approximate them. These are slow, and serve the rare question that
floating point cannot settle.
"""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, cycle, groupby, islice, product
from math import prod

import numpy as np

from secateur.arrays import Array, Ints
from secateur.environments.space import StateSpace
from secateur.errors import InputError
from secateur.limits import deep_nesting
from secateur.prism.expressions import Constant, Expression, substitute, variables_of
from secateur.prism.program import Command, RewardStructure

Outcomes = dict[tuple[int, ...], Fraction]


def evaluate(space: StateSpace, expression: Expression, states: Ints) -> Array:
    """A local expression in each state, folded once for each valuation of what it reads."""
    read = sorted(variables_of(expression))
    valuations, which = np.unique(space.values(states)[:, read], axis=0, return_inverse=True)
    values = np.empty(len(valuations), object)
    for position, valuation in enumerate(valuations.tolist()):
        with deep_nesting():
            folded = substitute(expression, dict(zip(read, valuation, strict=True)))
        if not isinstance(folded, Constant):
            where = space.locate(states[np.argmax(which == position)])
            raise InputError(expression.span.explain("this is undefined", where))
        value = folded.value
        values[position] = Fraction(value) if -np.inf < value < np.inf else value
    return values[which]


def reward(space: StateSpace, expression: Expression, states: Ints) -> Array:
    """As `evaluate`, for values that must be finite."""
    values = evaluate(space, expression, states)
    for state, value in zip(states, values, strict=True):
        if not isinstance(value, Fraction):
            cause = f"this reward is {value}, and must be a finite number"
            raise InputError(expression.span.explain(cause, space.locate(state)))
    return values


def rewards(space: StateSpace, structure: RewardStructure, states: Ints, actions: Ints) -> Array:
    earned = reward(space, structure.state, states)
    for action, each in structure.transition.items():
        earned[actions == action] += reward(space, each, states[actions == action])
    return earned


def probabilities(
    space: StateSpace, states: Ints, actions: Ints, row_start: Ints, targets: Ints
) -> Array:
    """The entries of some rows. Row r leaves `states[r]` by `actions[r]`, in the space's order."""
    rows = np.flatnonzero(np.isin(actions, _left_to_chance(space)))
    states, actions = states[rows], actions[rows]
    outcomes = _outcomes_by_command(space, states, actions)
    written = {each: sorted(each.written) for each in outcomes if _branches(each)}
    reached, entries = space.values(targets).tolist(), np.full(len(targets), Fraction(1))
    by_row = _commands_by_row(space, outcomes, states, actions)
    for row, state, commands in zip(rows, states.tolist(), by_row, strict=True):
        factors = [(outcomes[each][state], written[each]) for each in commands if each in written]
        for entry in range(row_start[row], row_start[row + 1]):
            values = reached[entry]
            chances = (each[tuple(values[v] for v in variables)] for each, variables in factors)
            entries[entry] = prod(chances, start=Fraction(1))
    return entries


def _branches(command: Command) -> bool:
    """One that does not has a single outcome, whose chance is 1."""
    return len(command.updates) > 1


def _left_to_chance(space: StateSpace) -> list[int]:
    actions = enumerate(space.program.actions)
    return [k for k, action in actions if any(map(_branches, chain(*action.parts)))]


def _commands_by_row(
    space: StateSpace, outcomes: dict[Command, dict[int, Outcomes]], states: Ints, actions: Ints
) -> Iterator[tuple[Command, ...]]:
    """A state's rows for one action run through the combinations of its enabled commands."""
    for (state, action), rows in groupby(zip(states.tolist(), actions.tolist(), strict=True)):
        parts = space.program.actions[action].parts
        combinations = product(*([c for c in part if state in outcomes[c]] for part in parts))
        yield from islice(cycle(combinations), len(list(rows)))  # Two picks may share them.


def _outcomes_by_command(
    space: StateSpace, states: Ints, actions: Ints
) -> dict[Command, dict[int, Outcomes]]:
    found = {}
    for index in np.unique(actions):
        action, taken = space.program.actions[index], np.unique(states[actions == index])
        for command in chain(*action.parts):
            enabled = taken[space.evaluate((command.guard,), taken)[:, 0] != 0]
            found[command] = dict(
                zip(enabled.tolist(), _outcomes(space, command, enabled), strict=True)
            )
    return found


def _outcomes(space: StateSpace, command: Command, states: Ints) -> list[Outcomes]:
    """For each state, the chance of each new valuation of the variables that the command writes.
    They are left empty if it does not branch."""
    outcomes: list[Outcomes] = [defaultdict(Fraction) for _ in states]
    if not (outcomes and _branches(command)):
        return outcomes
    before, written = space.values(states), sorted(command.written)
    chances = np.maximum([evaluate(space, u.probability, states) for u in command.updates], 0)
    for update, chance in zip(command.updates, chances / chances.sum(axis=0), strict=True):
        possible = np.flatnonzero(chance > 0)
        after = before[possible]
        for each in update.assignments:
            after[:, each.variable] = space.evaluate((each.value,), states[possible])[:, 0]
        for position, values in zip(possible, after[:, written].tolist(), strict=True):
            outcomes[position][tuple(values)] += chance[position]
    return outcomes
