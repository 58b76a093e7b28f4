"""The basic numeric questions about a matrix, each sent to the fast path or to Storm.

Every answer has a value for each state, with bounds. `direction` matters only where choices remain.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from secateur.arrays import Array, Bools
from secateur.checking import linear, optimal, stepping
from secateur.checking.estimates import Estimate, TooCoarseError, calculate
from secateur.checking.graphs import Predecessors
from secateur.checking.matrix import Matrix
from secateur.prism.arithmetic import Number, Op
from secateur.prism.formulas import Direction, opposite

if TYPE_CHECKING:
    from secateur.checking.storm import Storm

ENGINES = ("auto", "storm")

_LONG_RUN_PRECISION = 1e-6  # Storm's own, which its Python interface cannot change.
_QUICK_IN_FRACTIONS = 1000  # Transitions.
_STEPPING_ERROR = 1e-7


class Solver:
    """`precision` is the relative error to aim for. A matrix of fractions has none."""

    def __init__(self, matrix: Matrix, engine: str, precision: float) -> None:
        self.matrix, self.engine, self.precision = matrix, engine, precision
        self._steps_here = engine == "auto" and not matrix.exact
        self._solves_here = self._steps_here and not matrix.has_choices

    @cached_property
    def _storm(self) -> "Storm":
        from secateur.checking.storm import Storm

        return Storm(self.matrix)

    @cached_property
    def _predecessors(self) -> Predecessors:
        return Predecessors(self.matrix)

    def numbers(self, values: Array) -> Array:
        """Whole numbers in the type that this solver computes with."""
        return values.astype(int).astype(self.matrix.probabilities.dtype)

    def until(
        self, stay: Bools, goal: Bools, steps: int | None, negated: bool, direction: Direction
    ) -> Estimate:
        """The probability of `stay U<=steps goal`, or of its negation."""
        if steps is not None and self._steps_here:
            last = Estimate.exactly(self.numbers(goal ^ negated))
            taken = min(steps, int(_STEPPING_ERROR / stepping.relative_error(self.matrix, 1)))
            found = stepping.probability_after(
                self.matrix, last, stay & ~goal, goal ^ negated, taken, direction
            )
            if taken == steps:
                return found
            # Rounding would swamp so many steps. The value lies between fewer and no bound at all.
            limit = self.until(stay, goal, None, negated, direction)
            low, high = np.minimum(found.low, limit.low), np.maximum(found.high, limit.high)
            return Estimate(found.value, low, high)
        if steps is None and not self.matrix.has_choices:
            zero, one = self._predecessors.certain(stay, goal)
            if negated:  # Asking for the opposite event keeps the digits that 1 - p would lose.
                zero, one = one, zero
            return self._absorption(zero, one)
        if negated:
            opposite_event = self.until(stay, goal, steps, False, opposite(direction))
            return self._complement(opposite_event)
        if self._steps_here:
            zero, one = self._predecessors.certain(stay, goal, maximise := direction == "max")
            if best := optimal.absorption(self.matrix, zero, one, maximise, self.precision):
                return best.as_probability(zero, one)
        labels = {"stay": stay, "goal": goal}
        if steps is not None:
            return self._finite(f'P{direction}=? ["stay" U<={steps} "goal"]', labels, steps)
        return self._probability('"stay" U "goal"', labels, direction, bounds=True)

    def next(self, goal: Bools, direction: Direction) -> Estimate:
        if not self._steps_here:
            return self._finite(f'P{direction}=? [X "goal"]', {"goal": goal}, 1)
        last, moving = Estimate.exactly(self.numbers(goal)), np.ones_like(goal)
        return stepping.probability_after(self.matrix, last, moving, goal, 1, direction)

    def ltl(self, formula: str, labels: dict[str, Bools], direction: Direction) -> Estimate:
        """The probability of a formula in Storm's syntax."""
        matrix, states = self.matrix, self.matrix.states
        if matrix.targets.max() < states - 1:
            # Storm miscounts the states of its product unless something leads to the last one.
            looped = Matrix(
                np.append(matrix.first_row, matrix.rows + 1),
                np.append(matrix.row_start, len(matrix.targets) + 1),
                np.append(matrix.targets, states),
                np.append(matrix.probabilities, self.numbers(np.ones(1))),
            )
            labels = {name: np.append(each, False) for name, each in labels.items()}
            found = Solver(looped, self.engine, self.precision).ltl(formula, labels, direction)
            return found.at(np.arange(states))
        if direction == "min" and self.matrix.has_choices:
            return self._complement(self.ltl(f"!({formula})", labels, "max"))
        return self._probability(formula, labels, direction, bounds=False)

    def reward_until(self, earned: Array, goal: Bools, direction: Direction) -> Estimate:
        """What rows have `earned`, none less than 0, until the goal. Infinite if it is missed."""
        if self._solves_here:
            _, sure = self._predecessors.certain(np.ones_like(goal), goal)
            unknown = sure & self._predecessors.reaching((earned > 0) & ~goal, ~goal)
            known = np.zeros(len(goal))
            if found := linear.solve(self.matrix, unknown, known, earned, self.precision):
                return found.replaced(~sure, np.inf)
        return self._unbounded_reward(f'R{direction}=? [F "goal"]', {"goal": goal}, earned)

    def total_reward(self, earned: Array, direction: Direction) -> Estimate:
        """What rows have `earned`, none less than 0, for ever."""
        if self.matrix.has_choices:
            return self._unbounded_reward(f"R{direction}=? [C]", {}, earned)
        paying = np.asarray(earned > 0, bool)
        spent = ~self._predecessors.reaching(paying, np.ones_like(paying))
        return self.reward_until(earned, spent, direction)

    def reward_within(
        self, earned: Array, steps: int, discount: Number, direction: Direction
    ) -> Estimate:
        if self._steps_here or discount != 1 or earned.min() < 0:
            last = self.numbers(np.zeros(self.matrix.states))
            return stepping.reward_over(self.matrix, last, earned, discount, steps, direction)
        return self._finite(f"R{direction}=? [C<={steps}]", {}, steps, earned)

    def reward_at(self, state_rewards: Array, steps: int, direction: Direction) -> Estimate:
        if self._steps_here or state_rewards.min() < 0:
            nothing = self.numbers(np.zeros(self.matrix.rows))
            return stepping.reward_over(self.matrix, state_rewards, nothing, 1, steps, direction)
        return self._finite(f"R{direction}=? [I={steps}]", {}, steps, state_rewards, by_state=True)

    def average_reward(self, earned: Array, direction: Direction) -> Estimate:
        """What rows have `earned`, none less than 0, for each step in the long run."""
        found = self._unproven(f"R{direction}=? [LRA]", {}, earned)
        if self.matrix.exact:
            return found
        return Estimate.around(found.value, found.value * _LONG_RUN_PRECISION * (1 - 1e-6))

    def _unbounded_reward(self, formula: str, labels: dict[str, Bools], earned: Array) -> Estimate:
        if self.matrix.has_choices:
            return self._unproven(formula, labels, earned)
        return self._storm.solve(formula, labels, self.precision, earned)

    def _unproven(
        self, formula: str, labels: dict[str, Bools], earned: Array | None = None
    ) -> Estimate:
        """A question for which Storm reports no bounds, so that its iteration cannot be cut short.
        One rare event can keep that going for hours, even on a small matrix."""
        if not self.matrix.exact and len(self.matrix.targets) <= _QUICK_IN_FRACTIONS:
            raise TooCoarseError
        return self._storm.solve(formula, labels, self.precision, earned, bounds=False)

    def _absorption(self, zero: Bools, one: Bools) -> Estimate:
        """On a chain, the probability of reaching `one` before `zero`."""
        found = None
        if self._solves_here:
            known, nothing = one.astype(float), np.zeros(len(one))
            found = linear.solve(self.matrix, ~(zero | one), known, nothing, self.precision)
        if found is None:
            labels = {"stay": ~zero, "goal": one}
            found = self._storm.solve('P=? ["stay" U "goal"]', labels, self.precision)
        return found if self.matrix.exact else found.as_probability(zero, one)

    def _probability(
        self, path: str, labels: dict[str, Bools], direction: Direction, bounds: bool
    ) -> Estimate:
        query = f"P{direction}=? [{path}]"
        found = (
            self._storm.solve(query, labels, self.precision)
            if bounds
            else self._unproven(query, labels)
        )
        if self.matrix.exact:
            return found
        # A double can be 0 or 1 by rounding. Only the graph says that a probability is.
        zero, one = found.low <= 0, found.high >= 1
        if zero.any():
            zero = self._storm.holds(f"P{direction}<=0 [{path}]", labels)
        if one.any():
            one = self._storm.holds(f"P{direction}>=1 [{path}]", labels)
        return found.as_probability(zero, one)

    def _finite(
        self,
        formula: str,
        labels: dict[str, Bools],
        steps: int,
        rewards: Array | None = None,
        by_state: bool = False,
    ) -> Estimate:
        """A question about a fixed number of steps, whose only error is rounding."""
        stepping.require_feasible(self.matrix, steps)
        error = stepping.relative_error(self.matrix, steps + 1)
        return self._storm.solve(formula, labels, error, rewards, by_state=by_state, bounds=False)

    def _complement(self, event: Estimate) -> Estimate:
        one = Estimate.exactly(self.numbers(np.ones(self.matrix.states)))
        rest = calculate(Op.SUBTRACT, one, event)
        return rest if self.matrix.exact else rest.as_probability(event.low == 1, event.high == 0)
