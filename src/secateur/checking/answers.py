"""From a property to its answer: which choices and initial states count, and how finely to solve.

A property is worked out in floating point, then more finely, then in fractions, until its bounds
settle every comparison and leave each number good to a millionth of itself.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from secateur.checking.chain import Chain
from secateur.checking.estimates import Estimate, TooCoarseError
from secateur.checking.evaluation import Evaluation, Solved
from secateur.checking.results import Answer
from secateur.checking.solver import Solver
from secateur.errors import InputError
from secateur.limits import deep_nesting
from secateur.prism.arithmetic import Op, to_double
from secateur.prism.expressions import Constant, Expression, Operation, Type
from secateur.prism.formulas import (
    BuiltInLabel,
    Direction,
    Filter,
    LongRun,
    Next,
    Probability,
    Property,
    Query,
    Reward,
    Until,
    never,
)

_PRECISIONS = (1e-7, 1e-11)
_MONOTONE = {Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.MIN, Op.MAX, Op.FLOOR, Op.CEIL, Op.LESS}
_MONOTONE |= {Op.AT_MOST, Op.NOT, Op.AND, Op.OR}

Result = TypeVar("Result")


class Checker:
    """Answers properties about one chain, and solves no query twice."""

    def __init__(self, chain: Chain, engine: str = "auto") -> None:
        self._chain, self._engine = chain, engine
        self._levels: dict[float | None, tuple[Solver, Solved]] = {}

    @deep_nesting()
    def answer(self, property: Property) -> Answer:
        formula = self._from_start(property.formula)
        directions = self._directions(formula)
        answer = Answer(property.text, None, name=property.name)
        if formula.type is Type.BOOL:
            initial = self._chain.initial
            truth = all(
                self._settle(d, lambda e: e.holds(formula, initial).all()) for d in directions
            )
            answer = replace(answer, value=truth)
            if (query := property.quantity) is not None:
                low, high = self._extremes(self._from_start(query), directions)
                answer = replace(answer, quantity=low if query.direction == "min" else high)
        else:
            low, high = self._extremes(formula, directions)
            ranged = isinstance(formula, Filter) and formula.kind == "range"
            several = len(self._chain.initial) > 1 and not _same_everywhere(formula)
            if len(directions) > 1 or ranged or several:
                answer = replace(answer, min=low, max=high)
            else:
                answer = replace(answer, value=low)
        return replace(answer, note=self._note(property.quantity or property.formula, answer))

    @deep_nesting()
    def best(self, property: Property) -> tuple[float, float] | None:
        """The least and the greatest number over all ways to resolve the choices."""
        formula = _without_directions(property.quantity or property.formula)
        if formula.type is Type.BOOL or not _has_range(_undirected(formula, True)):
            return None
        return self._extremes(self._from_start(formula), self._directions(formula))

    def _from_start(self, formula: Expression) -> Expression:
        """Where the initial states have chances, a query is about the episode as a whole."""
        if not self._chain.space.program.episodes or len(self._chain.initial) == 1:
            return formula
        if isinstance(formula, Operation) and not formula.local:
            arguments = [self._from_start(each) for each in formula.arguments]
            return replace(formula, arguments=tuple(arguments))
        if not isinstance(formula, Query):
            return formula
        initial = BuiltInLabel(Type.BOOL, formula.span, 1, False, "init")
        return Filter(Type.DOUBLE, formula.span, formula.size, False, "start", formula, initial)

    def _directions(self, formula: Expression) -> tuple[Direction, ...]:
        undirected = _undirected(formula, True) if self._chain.matrix.has_choices else []
        if not _has_range(undirected):
            cause = "choices remain in this model, so this query needs a direction"
            advice = "Write min or max before the =?, as in Pmax=? [ ... ]."
            raise InputError(undirected[0][0].span.explain(cause, advice))
        return ("min", "max") if undirected else ("max",)

    def _extremes(
        self, formula: Expression, directions: tuple[Direction, ...]
    ) -> tuple[float, float]:
        """The least and the greatest value over the directions and the initial states."""

        def values(evaluation: Evaluation) -> Estimate:
            if isinstance(formula, Filter) and formula.kind == "range":
                found = evaluation.number(formula.body, evaluation.selected(formula))
            else:
                found = evaluation.number(formula, self._chain.initial)
            if np.any(found.value != found.value):
                raise InputError(formula.span.explain("this is undefined: it is not a number"))
            found = found.at(np.array([np.argmin(found.value), np.argmax(found.value)]))
            found.require_precise()
            return found

        ends = [to_double(x) + 0.0 for d in directions for x in self._settle(d, values).value]
        number = int if formula.type is Type.INT and np.isfinite(ends).all() else float
        return number(min(ends)), number(max(ends))

    def _settle(self, direction: Direction, question: Callable[[Evaluation], Result]) -> Result:
        for precision in _PRECISIONS:
            try:
                return question(self._evaluation(precision, direction))
            except TooCoarseError:
                continue
        return question(self._evaluation(None, direction))

    def _evaluation(self, precision: float | None, direction: Direction) -> Evaluation:
        if precision not in self._levels:
            matrix = self._chain.matrix if precision else self._chain.exact_matrix()
            self._levels[precision] = Solver(matrix, self._engine, precision or 0), {}
        solver, solved = self._levels[precision]
        return Evaluation(self._chain, solver, direction, solved)

    def _note(self, formula: Expression, answer: Answer) -> str | None:
        """Say why a reward is infinite."""
        if not (isinstance(formula, Reward) and formula.goal and np.inf in answer.numbers()):
            return None
        missing = never(formula.goal)
        low, high = self._extremes(self._from_start(missing), self._directions(missing))
        chance = f"{high:.6g}" if low == high else f"from {low:.6g} to {high:.6g}"
        return f"infinite, because the goal is missed with probability {chance}"


def parts(formula: Expression) -> list[Expression]:
    if isinstance(formula, Operation):
        return list(formula.arguments)
    kinds = (Filter, Next, Until, Probability, LongRun, Reward)
    fields = vars(formula).values() if isinstance(formula, kinds) else ()
    return [part for part in fields if isinstance(part, Expression)]


def within(formula: Expression, enter: Callable[[Expression], bool]) -> Iterator[Expression]:
    """The formula, and the parts of all that are entered. It takes no stack, at any depth."""
    pending = [formula]
    while pending:
        yield (each := pending.pop())
        if enter(each):
            pending += parts(each)


def _undirected(formula: Expression, monotone: bool) -> list[tuple[Query, bool]]:
    """Each query with no direction, and whether the formula only rises or only falls with it."""
    if formula.local:
        return []
    found = [(formula, monotone)] if isinstance(formula, Query) and not formula.direction else []
    for position, part in enumerate(parts(formula)):
        if isinstance(formula, Operation):
            passes = formula.op in _MONOTONE or (formula.op is Op.DIVIDE and position == 0)
        else:
            passes = isinstance(formula, Filter) and position == 0 and "arg" not in formula.kind
        found += _undirected(part, monotone and passes)
    return found


def _has_range(undirected: list[tuple[Query, bool]]) -> bool:
    """Whether resolving the choices in the two directions gives the formula's extremes."""
    return len(undirected) <= 1 and all(monotone for _, monotone in undirected)


def _without_directions(formula: Expression) -> Expression:
    """Queries inside a condition keep theirs: they say which states are meant."""
    if formula.local or formula.type is Type.BOOL:
        return formula
    if isinstance(formula, Operation):
        arguments = [_without_directions(each) for each in formula.arguments]
        return replace(formula, arguments=tuple(arguments))
    if isinstance(formula, Filter):
        return replace(formula, body=_without_directions(formula.body))
    return replace(formula, direction=None) if isinstance(formula, Query) else formula


def _same_everywhere(formula: Expression) -> bool:
    """Whether the value cannot depend on the state: it is made of constants and filters."""
    found = within(formula, lambda each: isinstance(each, Operation))
    return all(isinstance(each, Operation | Filter | Constant) for each in found)
