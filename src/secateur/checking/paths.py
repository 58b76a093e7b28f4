"""The probability of a path formula: one temporal operator directly, and any other as LTL."""

from collections.abc import Callable

import numpy as np

from secateur import limits
from secateur.arrays import Bools
from secateur.checking import stepping
from secateur.checking.estimates import Estimate
from secateur.checking.solver import Solver
from secateur.prism.arithmetic import Op
from secateur.prism.expressions import Constant, Expression, Operation, Type, negation
from secateur.prism.formulas import Direction, Next, Until

Holds = Callable[[Expression], Bools]
"""The states that satisfy a state formula."""


def probability(solver: Solver, path: Expression, holds: Holds, direction: Direction) -> Estimate:
    if path.type is Type.BOOL:
        return Estimate.exactly(solver.numbers(holds(path)))
    negated = isinstance(path, Operation) and path.op is Op.NOT
    operator = negation(path) if negated else path
    if isinstance(operator, Next) and operator.body.type is Type.BOOL:
        return solver.next(holds(operator.body) ^ negated, direction)
    if isinstance(operator, Until) and operator.stay.type is operator.goal.type is Type.BOOL:
        stay, lower, upper = holds(operator.stay), operator.lower, operator.upper
        steps = None if upper is None else upper - lower
        found = solver.until(stay, holds(operator.goal), steps, negated, direction)
        if not lower:
            return found
        broken = np.full(len(stay), negated)
        return stepping.probability_after(solver.matrix, found, stay, broken, lower, direction)
    speller = _Speller(holds)
    formula = speller.spell(path, False)
    advice = "Time and memory can double with each one more. Or ask about its parts one at a time."
    limits.LTL_SIZE.require(speller.size, "this LTL formula has size {}", path.span, advice)
    return solver.ltl(formula, speller.labels, direction)


class _Speller:
    """Writes a formula in Storm's syntax, with a label for each set of states in it."""

    def __init__(self, holds: Holds) -> None:
        self.labels: dict[str, Bools] = {}
        self._holds, self._length, self._steps = holds, 0, 0
        self._names: dict[bytes, str] = {}
        self._bits: dict[Next | Until, int] = {}

    @property
    def size(self) -> int:
        """Roughly the logarithm of the automaton's edges. It has a letter for each combination of
        labels, and a state for each combination of what is still awaited."""
        return len(self.labels) + sum(self._bits.values())

    def spell(self, path: Expression, repeated: bool) -> str:
        """A part is `repeated` inside an until, where it is asked anew at each step."""
        self._length += 1
        cause = "written out, this LTL formula has {} operators and conditions by here"
        limits.LTL_LENGTH.require(self._length, cause, path.span)
        if path.type is Type.BOOL:
            return self._label(self._holds(path))
        if isinstance(path, Next):
            self._bits[path] = int(repeated)
            return f"(X {self.spell(path.body, repeated)})"
        if isinstance(path, Until):
            return self._until(path, repeated)
        assert isinstance(path, Operation)
        first, last = path.arguments[0], path.arguments[-1]
        if path.op is Op.NOT:
            return f"(!{self.spell(first, repeated)})"
        if path.op in (Op.AND, Op.OR):
            symbol = "&" if path.op is Op.AND else "|"
            return f"({self.spell(first, repeated)} {symbol} {self.spell(last, repeated)})"
        # Storm has neither <=> nor ?: between paths, so some operands are written twice.
        otherwise = last if path.op is Op.IF else negation(last)
        parts = (first, path.arguments[1], negation(first), otherwise)
        return "(({} & {}) | ({} & {}))".format(*[self.spell(part, repeated) for part in parts])

    def _label(self, states: Bools) -> str:
        name = self._names.setdefault(np.packbits(states).tobytes(), f"a{len(self._names)}")
        self.labels[name] = states
        return f'"{name}"'

    def _until(self, path: Until, repeated: bool) -> str:
        lower, upper = path.lower, path.upper
        self._steps += upper or lower
        cause = "the step bounds inside this LTL formula add up to {}"
        advice = "Or count the steps in a variable of the model."
        limits.LTL_STEPS.require(self._steps, cause, path.span, advice)
        # A wait takes a counter or, where several can overlap, a bit for each of its steps.
        delay = lower if repeated else lower.bit_length()
        self._bits[path] = 1 + delay + ((upper or lower) - lower).bit_length()
        bound = f"[{lower},{upper}]" if upper is not None else f">={lower}" if lower else ""
        # Under a label, `true` would hide from the translation what makes F and G cheap.
        eventually = isinstance(path.stay, Constant) and path.stay.value
        operator = "F" if eventually else f"{self.spell(path.stay, True)} U"
        return f"({operator}{bound} {self.spell(path.goal, True)})"
