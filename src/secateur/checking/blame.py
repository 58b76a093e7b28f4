"""The change in a value from one policy to another, shared among the states where they differ.

By the performance-difference identity, a state's share is how often the second policy visits it,
times what its action there gains if the first policy takes over afterwards.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from secateur import limits
from secateur.arrays import Bools, Floats, Ints, with_room
from secateur.checking import linear, witnesses
from secateur.checking.chain import STAY, Chain
from secateur.checking.control import REFUSED, Control, Decisions
from secateur.checking.estimates import RELATIVE_ERROR
from secateur.checking.exploration import Reached, explore_policy, search
from secateur.checking.graphs import Predecessors, recurrent
from secateur.checking.payoffs import PRECISION, Payoff, payoff_of, query_of, rewound
from secateur.checking.results import FORMAT_VERSION, CheckResult
from secateur.checking.verification import check_chain, with_policy
from secateur.errors import InputError, LimitError, UnsupportedError
from secateur.policies.network import Network
from secateur.prism.formulas import Probability, Property, Reward
from secateur.shown import Shown

_TOO_SLOW = "the runs stay in a cycle for so long that the shares cannot be told from rounding"


class Side(NamedTuple):
    control: Control
    network: Network


class Difference(NamedTuple):
    """A state, the action of each policy there, and the state's share of the change."""

    state: dict[str, int | bool]
    action: str | None
    against: str | None
    contribution: float


class DiffStep(NamedTuple):
    """A state on a path of `against`, what each policy does there, and the probability so far."""

    state: dict[str, int | bool]
    action: str | None
    against: str | None
    probability: float


@dataclass(frozen=True)
class DiffResult(Shown):
    """`delta` is the value under `against` less that under `policy`.

    `states` are all where the two act differently that `against` reaches, the largest share first.
    """

    _view = "differences:VIEW"

    delta: float
    policy: CheckResult
    against: CheckResult
    states: tuple[Difference, ...] = field(repr=False)
    path: tuple[DiffStep, ...] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "delta": self.delta,
            "policy": self.policy.to_dict(),
            "against": self.against.to_dict(),
            "states": [each._asdict() for each in self.states],
            "path": [each._asdict() for each in self.path],
        }


def compare(first: Side, second: Side, property: Property, engine: str) -> DiffResult:
    """The two sides share one space."""
    if (query := query_of(property)) is None:
        raise UnsupportedError(
            f"diff cannot share out {property.title}. It takes one P over U, F, G, W, R or X, with "
            "or without a step bound, or one R over F, C or I."
        )
    before, _, _ = _checked(first, property, engine, "--policy")
    after, reached, chain = _checked(second, property, engine, "--against")
    payoff = payoff_of(chain, query)
    limits.PATH_STEPS.require(
        payoff.steps, "diff has a step bound of {}", advice="Or leave it out."
    )
    # The first policy's values are needed wherever the second one goes, and so it starts from all
    # those states. They keep their numbers.
    own = first.control.decide(first.network, reached.states).picks
    reference, final = _reference(first, second, reached, query, engine)
    baseline = Chain(chain.space, reference)
    differing = reference.picks[: len(own)] != reached.picks
    # What is still infinite lies beyond the goal, where no run counts.
    ends = (final, payoff.final_values(chain, engine))
    starts, (final, last) = chain.start_chances(), (np.where(np.isfinite(x), x, 0) for x in ends)
    shares, old = _shares(
        chain, payoff, last, baseline, payoff_of(baseline, query), final, differing
    )
    new = next(payoff.values(chain, last))
    delta = float(starts @ (new - old))
    if not abs(shares.sum() - delta) <= RELATIVE_ERROR * max(1, float(starts @ np.abs(old))):
        raise LimitError(_TOO_SLOW)
    names = np.array([*chain.space.actions, None, STAY, None, None])  # REFUSED has no name.
    listed = np.flatnonzero(own != reached.picks)
    listed = listed[np.argsort(-np.abs(shares[listed]), kind="stable")]
    columns = (names[own[listed]], names[reached.picks[listed]], (shares[listed] + 0.0).tolist())
    path = _path(chain, payoff, query, shares * np.sign(delta), delta > 0)
    steps = [
        DiffStep(step.state, names[own[k]], names[reached.picks[k]], step.probability)
        for k, step in zip(path, witnesses.steps_of(chain, path) or (), strict=True)
    ]
    steps[-1:] = [step._replace(action=None, against=None) for step in steps[-1:]]
    states = tuple(map(Difference, chain.valuations(listed), *columns))
    return DiffResult(delta, before, after, states, tuple(steps))


def _checked(
    side: Side, property: Property, engine: str, flag: str
) -> tuple[CheckResult, Reached, Chain]:
    try:
        reached = explore_policy(*side)
    except InputError as error:
        raise type(error)(f"under {flag}: {error}") from None
    chain = _single(Chain(side.control.space, reached))
    result = with_policy(check_chain(chain, [property], engine), side.control, reached)
    if np.isinf(result.results[0].numbers()[0]):
        raise InputError(
            f"under {flag}, {property.title} is {result.results[0].note or 'infinite'}, so the "
            "change cannot be shared out. Bound the steps, or compare the chance of the goal."
        )
    return result, reached, chain


def _single(chain: Chain) -> Chain:
    if chain.matrix.has_choices:
        raise UnsupportedError(
            "choices remain in this model, and diff needs one value for a policy"
        )
    if len(chain.initial) > 1 and not chain.space.program.episodes:
        raise UnsupportedError("this model has several initial states, and diff needs one")
    return chain


def _reference(
    first: Side, second: Side, reached: Reached, query: Probability | Reward, engine: str
) -> tuple[Reached, Floats]:
    """The first policy from all that the second reaches, and its final values.

    It may have no action, or no finite value, in a state that it would never have come to. There it
    follows the second, which leaves its own value as it is.
    """
    space, yielding = first.control.space, np.zeros(0, bool)

    def decide(states: Ints) -> Decisions:
        found = first.control.decide(first.network, states)
        if (others := (found.picks == REFUSED) | with_room(yielding, len(space))[states]).any():
            picks = second.control.decide(second.network, states[others]).picks
            found.picks[others] = np.where(picks == REFUSED, space.stay, picks)
        return found

    while True:
        reference = search(
            space, decide, lambda s: first.control.refuse(first.network, s), roots=reached.states
        )
        chain = _single(Chain(space, reference))
        final = payoff_of(chain, query).final_values(chain, engine)
        if yielding.any() or np.isfinite(final).all():
            return reference, final
        yielding = np.zeros(len(space), bool)
        yielding[reference.states] = ~np.isfinite(final)


def _shares(
    chain: Chain,
    payoff: Payoff,
    last: Floats,
    baseline: Chain,
    old_payoff: Payoff,
    values: Floats,
    differing: Bools,
) -> tuple[Floats, Floats]:
    """The share of each of the chain's states, and its value on the baseline.

    `last` are the chain's final values, and `values` those of the baseline.
    """
    count, matrix, discount = len(chain.states), chain.matrix.sparse(), payoff.discount
    rows, turned = np.flatnonzero(differing), matrix.T
    new_rows, old_rows = matrix[rows], baseline.matrix.sparse()[rows]
    new_rows.resize(*old_rows.shape)  # type: ignore[call-arg, arg-type]
    change, gain = new_rows - old_rows, payoff.earned[rows] - old_payoff.earned[rows]

    def later(done: int, mass: Floats) -> Floats:
        return np.asarray(discount * (turned @ (mass * payoff.stage(done).moving)))

    masses = rewound(chain.start_chances(), later, payoff.steps + 1)
    shares, mass = np.zeros(count), next(masses)
    if payoff.tail:
        visits, trapped = _visits(chain, payoff, mass, differing)
        shares[rows] = visits[rows] * (gain + discount * (change @ values))
        arrivals = mass + turned @ visits
        shares[trapped] = arrivals[trapped] * (last - values[:count])[trapped]
    step_back = old_payoff.step_back(baseline)
    for left, mass in enumerate(masses):
        moving = payoff.stage(payoff.steps - 1 - left).moving
        shares[rows] += (mass * moving)[rows] * (gain + discount * (change @ values))
        values = step_back(left, values)
    return shares, values[:count]


def _visits(chain: Chain, payoff: Payoff, starts: Floats, differing: Bools) -> tuple[Floats, Bools]:
    """How often the states are visited, and which differing ones are `trapped` in a cycle for ever.

    The identity would leave out all that such a cycle loses. So a run stops at its first trapped
    state, which is charged with the whole difference that remains.
    """
    matrix, moving, count = chain.matrix, payoff.main.moving, len(starts)
    trapped = differing & moving & (payoff.discount == 1) & recurrent(matrix.looping(~moving))
    within = moving & ~trapped & Predecessors(matrix).reaching(differing & moving, moving)
    if payoff.discount < 1:
        matrix = matrix.discounted(payoff.discount)
        within, starts = np.append(within, False), np.append(starts, 0)
    for precision in (PRECISION, RELATIVE_ERROR):
        if (found := linear.visits(matrix, within, starts, precision)) is not None:
            return found[:count], trapped
    raise LimitError(_TOO_SLOW)


def _path(
    chain: Chain, payoff: Payoff, query: Probability | Reward, blame: Floats, rose: bool
) -> list[int]:
    """`blame` is positive where a state's share has the sign of the whole change."""
    if blame.max() <= 0:
        return []
    if isinstance(query, Reward):
        return witnesses.through_state(chain, payoff, chain.start_chances(), int(blame.argmax()))
    guilty = blame > blame.max() * RELATIVE_ERROR
    return witnesses.to_outcome(chain, payoff, chain.start_chances(), rose, guilty)
