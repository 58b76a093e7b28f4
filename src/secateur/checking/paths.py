"""The probability of a path formula: one temporal operator directly, and any other as LTL."""

from collections.abc import Callable

import numpy as np

from secateur import limits
from secateur.arrays import Bools
from secateur.checking import stepping
from secateur.checking.estimates import Estimate
from secateur.checking.solver import Solver
from secateur.prism.arithmetic import Op
from secateur.prism.expressions import Expression, Operation, Type, negation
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
    atoms: dict[Expression, str] = {}
    formula = _spell(path, atoms)
    return solver.ltl(formula, {name: holds(atom) for atom, name in atoms.items()}, direction)


def _spell(path: Expression, atoms: dict[Expression, str]) -> str:
    """The formula in Storm's syntax, with a label for each state formula in it."""
    if path.type is Type.BOOL:
        return '"' + atoms.setdefault(path, f"a{len(atoms)}") + '"'
    if isinstance(path, Next):
        return f"(X {_spell(path.body, atoms)})"
    if isinstance(path, Until):
        stay, goal = _spell(path.stay, atoms), _spell(path.goal, atoms)
        lower, upper = path.lower, path.upper
        cause = "this step bound of {} lies inside an LTL formula"
        advice = "Or count the steps in a variable of the model."
        limits.LTL_STEPS.require(upper or lower, cause, path.span, advice)
        bound = f"[{lower},{upper}]" if upper is not None else f">={lower}" if lower else ""
        return f"({stay} U{bound} {goal})"
    assert isinstance(path, Operation)
    first, *rest = [_spell(argument, atoms) for argument in path.arguments]
    if path.op is Op.NOT:
        return f"(!{first})"
    if path.op in (Op.AND, Op.OR):
        return f"({first} {'&' if path.op is Op.AND else '|'} {rest[0]})"
    otherwise = rest[1] if path.op is Op.IF else f"(!{rest[0]})"
    return f"(({first} & {rest[0]}) | ((!{first}) & {otherwise}))"
