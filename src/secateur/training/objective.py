"""What training aims at: the reward that it learns from, and which checked policy is the best."""

import re
from collections.abc import Sequence
from fractions import Fraction
from math import inf
from typing import NamedTuple

from secateur.checking.results import Answer
from secateur.errors import InputError, require_one_of
from secateur.prism.arithmetic import Op
from secateur.prism.expressions import Expression, Operation, Type, negation
from secateur.prism.formulas import Probability, Property, Query, Reward, Until
from secateur.prism.program import RewardStructure
from secateur.training.survey import Survey

DISCOUNT = Fraction(99, 100)

_COST_NAMES = re.compile(r"(?i)(?!.*reward).*(cost|penalt|loss|time|step|move|energy|fuel)")


class Aim(NamedTuple):
    """An episode ends once `stay U goal` is decided. Reaching the goal pays `sign`."""

    stay: Expression
    goal: Expression
    sign: int


class Objective(NamedTuple):
    """The model's rewards times `sign`, the first property's aim, or both."""

    structure: RewardStructure | None
    sign: int
    aim: Aim | None
    description: str

    def discounted_return(self) -> list[Property]:
        """The property that breaks ties between policies, if there are rewards."""
        if self.structure is None:
            return []
        head = (Type.DOUBLE, self.structure.state.span, 1, False, None)
        formula = Reward(*head, self.structure, "C", discount=DISCOUNT)
        return [Property("discounted return", None, formula, None)]

    def merit(self, properties: Sequence[Property], answers: Sequence[Answer]) -> tuple[float, ...]:
        """Greater is better. The answers end with the `discounted_return`, if there is one.

        The thresholds that hold count first, then each property with a direction, in order.
        """
        signs = [*map(wanted_sign, properties), self.sign]
        gains = [_gain(sign, answer) for sign, answer in zip(signs, answers, strict=False) if sign]
        return (sum(answer.value is True for answer in answers), *gains)

    def criteria(self, properties: Sequence[Property]) -> tuple[str, ...]:
        """What `merit` goes by."""
        counted = [p for p in properties if wanted_sign(p) or p.formula.type is Type.BOOL]
        return tuple(each.title for each in (*counted, *self.discounted_return()))


def _gain(sign: int, answer: Answer) -> float:
    if answer.note:  # The goal is missed. That makes a reward infinite, and is no achievement.
        return -inf
    return inf if answer.value is True else min(sign * x for x in answer.numbers())


def wanted_sign(property: Property) -> int:
    """1 if the property's number should be high, -1 if low, and 0 if it does not say."""
    if property.quantity and isinstance(property.formula, Operation):
        # A comparison is held as `a < b` or `a <= b`.
        return -1 if property.formula.arguments[0] is property.quantity else 1
    direction = property.formula.direction if isinstance(property.formula, Query) else None
    return {"max": 1, "min": -1, None: 0}[direction]


def choose_objective(
    survey: Survey, properties: Sequence[Property], reward: str | None, cost: str | None
) -> Objective:
    structure, sign = _signed_rewards(survey, properties, reward, cost)
    aim = _aim(properties[0]) if properties else None
    parts = []
    if structure:
        name = f' "{structure.name}"' if structure.name else ""
        parts.append(f"{'maximise the reward' if sign > 0 else 'minimise the cost'}{name}")
    if aim:
        parts.append(f"{'reach' if aim.sign > 0 else 'avoid'} the goal of {properties[0].title}")
    return Objective(structure, sign, aim, ", and ".join(parts))


def _signed_rewards(
    survey: Survey, properties: Sequence[Property], reward: str | None, cost: str | None
) -> tuple[RewardStructure | None, int]:
    program = survey.space.program
    if reward and cost:
        raise InputError("give --reward or --cost, not both")
    if chosen := reward or cost:
        named = {each.name or str(number): each for number, each in enumerate(program.rewards, 1)}
        if reward == "none" and reward not in named:
            return None, 0
        require_one_of("reward structure", chosen, named)
        return named[chosen], 1 if reward else -1
    for property in properties:
        query = property.quantity or property.formula
        if isinstance(query, Reward) and (sign := wanted_sign(property)):
            return query.structure, sign
    if not program.rewards:
        return None, 0
    first = program.rewards[0]
    # Penalties that the model writes as negative numbers have their sign already.
    costly = _COST_NAMES.match(first.name) and survey.rewards(first).min() >= 0
    return first, -1 if costly else 1


def _aim(property: Property) -> Aim | None:
    query, sign = property.quantity or property.formula, wanted_sign(property)
    if isinstance(query, Reward) and query.goal is not None and query.goal.local:
        return Aim(negation(query.goal), query.goal, 1)
    if not (isinstance(query, Probability) and sign):
        return None
    path = query.path
    if isinstance(path, Operation) and path.op is Op.NOT:
        path, sign = negation(path), -sign
    if isinstance(path, Until) and path.stay.local and path.goal.local and not path.lower:
        return Aim(path.stay, path.goal, sign)
    return None
