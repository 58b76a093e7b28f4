"""A query as the expectation of what a run gathers, for until, next and all rewards but `S`.

A run earns at each step from a `moving` state. In any other state, or when its steps are used up,
it ends and is paid that state's `ends`. A probability earns nothing, and ends with 0 or 1.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from secateur.arrays import Bools, Floats
from secateur.checking.answers import parts, within
from secateur.checking.chain import Chain
from secateur.checking.evaluation import Evaluation
from secateur.checking.solver import Solver
from secateur.limits import deep_nesting
from secateur.prism.arithmetic import Op
from secateur.prism.expressions import Expression, Operation, Type, negation
from secateur.prism.formulas import Filter, Next, Probability, Property, Query, Reward, Until

PRECISION = 1e-9


class Stage(NamedTuple):
    moving: Bools
    ends: Floats


@dataclass(frozen=True)
class Payoff:
    """The first `lead` steps follow the `early` stage, and the others the `main` one.

    After `steps` the run ends or, if there is a `tail`, goes on for ever with the value of that
    query. `earned` is by row.
    """

    main: Stage
    earned: Floats
    steps: int
    tail: Query | None
    discount: float = 1
    early: Stage | None = None
    lead: int = 0

    def stage(self, step: int) -> Stage:
        return self.early if self.early and step < self.lead else self.main

    def final_values(self, chain: Chain, engine: str = "auto") -> Floats:
        """What each state is worth after the `steps`."""
        if self.tail is None:
            return self.main.ends
        return _evaluation(chain, engine).query(self.tail, "max").value

    def values(self, chain: Chain, final: Floats) -> Iterator[Floats]:
        """What each state is worth at the start, after one step, and so on."""
        return rewound(final, self.step_back(chain), self.steps + 1, self.steps - self.lead)

    def step_back(self, chain: Chain) -> Callable[[int, Floats], Floats]:
        """From the values with some steps left to those with one more."""
        matrix = chain.matrix.sparse()

        def earlier(left: int, values: Floats) -> Floats:
            moving, ends = self.stage(self.steps - 1 - left)
            return np.where(moving, self.earned + self.discount * (matrix @ values), ends)

        return earlier


def query_of(property: Property) -> Probability | Reward | None:
    """The property's query, if it has a payoff. A nested query would depend on the policy."""
    query = property.quantity or property.formula
    if isinstance(query, Reward):
        inside = parts(query) if query.kind != "S" else [query]
    elif isinstance(query, Probability) and isinstance(path := _positive(query), Until | Next):
        inside = parts(path)
    else:
        return None
    return query if all(map(_is_plain, inside)) else None


@deep_nesting()
def payoff_of(chain: Chain, query: Probability | Reward) -> Payoff:
    """For a query that `query_of` gave."""
    holds, states = _evaluation(chain, "auto").holds, len(chain.states)
    always, nothing = np.ones(states, bool), np.zeros(chain.matrix.rows)
    if isinstance(query, Reward):
        if query.kind == "I":
            main = Stage(always, chain.state_rewards(query.structure))
            return Payoff(main, nothing, query.steps or 0, None)
        main = Stage(~holds(query.goal) if query.goal else always, np.zeros(states))
        tail = query if query.steps is None else None
        earned = chain.row_rewards(query.structure)
        return Payoff(main, earned, query.steps or 0, tail, float(query.discount))
    path = _positive(query)
    negated = path is not query.path
    if isinstance(path, Next):
        return Payoff(Stage(always, (holds(path.body) ^ negated) * 1.0), nothing, 1, None)
    assert isinstance(path, Until)
    stay, goal = holds(path.stay), holds(path.goal)
    main, early = Stage(stay & ~goal, (goal ^ negated) * 1.0), Stage(stay, always * float(negated))
    if path.upper is not None:
        return Payoff(main, nothing, path.upper, None, 1, early, path.lower)
    rest = replace(path, lower=0)
    later = replace(query, path=negation(rest) if negated else rest)
    return Payoff(main, nothing, path.lower, later, 1, early, path.lower)


def rewound(
    first: Floats, step: Callable[[int, Floats], Floats], count: int, alike: int = 0
) -> Iterator[Floats]:
    """The `count` terms of a recurrence, the last one first, in the memory of their square root.

    So many of the first steps are `alike`, that they can be skipped once one changes nothing.
    """
    stride, marks, fixed = math.isqrt(count) + 1, [first], False
    for done in range((count - 1) // stride * stride):
        if not (fixed and done < alike):
            before, first = first, step(done, first)
            fixed = done < alike and np.array_equal(before, first)
        marks += [first] * ((done + 1) % stride == 0)
    for start in reversed(range(0, count, stride)):
        terms = [marks.pop()]
        for done in range(start, min(start + stride, count) - 1):
            terms.append(step(done, terms[-1]))
        yield from reversed(terms)


def _evaluation(chain: Chain, engine: str) -> Evaluation:
    return Evaluation(chain, Solver(chain.matrix, engine, PRECISION), "max", {})


def _positive(query: Probability) -> Expression:
    path = query.path
    return negation(path) if isinstance(path, Operation) and path.op is Op.NOT else path


def _is_plain(formula: Expression) -> bool:
    found = within(formula, lambda each: not each.local)
    return not any(isinstance(each, Query | Filter) or each.type is Type.PATH for each in found)
