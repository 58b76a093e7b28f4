"""What a policy does in a batch of states, under its rule for disabled actions."""

from collections.abc import Callable
from typing import NamedTuple, NoReturn

import numpy as np

from secateur.arrays import Array, Bools, Ints, with_room
from secateur.environments.space import StateSpace
from secateur.errors import InputError
from secateur.policies.binding import Binding
from secateur.policies.network import Network, Signal
from secateur.policies.observer import Observer
from secateur.policies.policy import NOT_A_NUMBER, prefer

UNDECIDED, REFUSED = -1, -2

_BATCH = 16_384

Scorer = Callable[[Ints], Signal]
"""Single-precision scores for some states."""


class Acting(NamedTuple):
    """Whether a policy `samples`: from the softmax of its scores or, with an `epsilon`, that often
    from all actions alike."""

    samples: bool = False
    epsilon: float | None = None

    @property
    def name(self) -> str:
        return "epsilon-greedy" if self.epsilon else "stochastic" if self.samples else "greedy"


GREEDY = Acting()


class Decisions(NamedTuple):
    """A pick for each state, whether the rule made it, and whether it was a close call."""

    picks: Ints
    fallback: Bools
    close: Bools


class StateCache:
    """A function from states to rows, computed once for each state."""

    def __init__(self, space: StateSpace, compute: Callable[[Ints], Array]) -> None:
        self._space, self._compute = space, compute
        self._known: Bools = np.zeros(0, bool)
        self._rows = compute(np.zeros(0, np.uint32))

    def __call__(self, states: Ints) -> Array:
        self._known = with_room(self._known, len(self._space))
        self._rows = with_room(self._rows, len(self._space))
        if len(missing := states[~self._known[states]]):
            self._rows[missing] = self._compute(missing)
            self._known[missing] = True
        return self._rows.take(states, axis=0)


class Control:
    """One binding on one space. With `remember`, it expects to meet the same states again.

    A greedy policy may have the space's actions in another order. `enabled` follows the binding's.
    """

    def __init__(
        self, space: StateSpace, binding: Binding, remember: bool = False, acting: Acting = GREEDY
    ) -> None:
        self.space, self.binding, self.acting = space, binding, acting
        self.observe: Callable[[Ints], Array] = Observer(binding, space)
        order = [space.actions.index(action) for action in binding.actions]
        self._in_space = np.array([*order, space.no_pick, space.stay, REFUSED, UNDECIDED], np.int32)
        self.enabled: Callable[[Ints], Array] = lambda states: space.enabled(states)[:, order]
        if (episodes := space.program.episodes) and episodes.allowed and binding.disabled:
            masks = tuple(episodes.allowed[action] for action in binding.actions)
            self.enabled = lambda states: (
                space.enabled(states)[:, order] & (space.evaluate(masks, states) > 0)
            )
        if remember:
            self.observe = StateCache(space, self.observe)
            self.enabled = StateCache(space, self.enabled)

    def decide(self, network: Network, states: Ints, scorer: Scorer | None = None) -> Decisions:
        """A pick is REFUSED where the rule is missing, or the scores are not numbers."""
        enabled = self.enabled(states)
        picks = np.full(len(states), self.space.no_pick, np.int32)
        fallback, close = np.zeros((2, len(states)), bool)
        if not len(asked := np.flatnonzero(enabled.any(axis=1))):
            return Decisions(picks, fallback, close)
        states, enabled = states[asked], enabled[asked]
        score = scorer or (lambda batch: network.scores(self.observe(batch)))
        rule = self.binding.disabled
        best, best_allowed, close[asked] = prefer(
            _in_batches(score, states),
            lambda rows: _in_batches(lambda s: network.scores(self.observe(s), True), states[rows]),
            enabled if rule == "mask" else np.ones_like(enabled),
        )
        fallback[asked] = disabled = ~enabled[np.arange(len(best)), best]
        chosen = best_allowed if rule == "mask" else best.copy()
        if rule != "mask" and disabled.any():
            chosen[disabled] = self.instead(enabled[disabled])
        picks[asked] = np.where(best == NOT_A_NUMBER, REFUSED, self._in_space[chosen])
        return Decisions(picks, fallback, close)

    def instead(self, enabled: Bools) -> Ints | int:
        """What replaces a disabled pick, for the rules that ignore the scores."""
        if self.binding.disabled == "first":
            first: Ints = enabled.argmax(axis=-1)
            return first
        return self.space.stay if self.binding.disabled == "stay" else REFUSED

    def refuse(self, network: Network, state: Ints, sampled: int | None = None) -> NoReturn:
        """Explain a REFUSED pick, or a `sampled` action, in a state that the policy does reach."""
        where = self.space.locate(state[0])
        scores = network.scores(self.observe(state), precise=True).values[0]
        if not np.isfinite(scores).all():
            raise InputError(f"the network's scores are not finite numbers\n  {where}")
        actions = np.array(self.binding.actions)
        does = (
            f"picks {actions[scores.argmax()]}"
            if sampled is None
            else f"may pick {actions[sampled]}"
        )
        raise InputError(
            f"the policy {does}, which is disabled\n  {where}\n"
            f"  Enabled there: {', '.join(actions[self.enabled(state)[0]])}. "
            "Say what happens then, as in training:\n"
            "    --disabled mask    the enabled action with the best score is taken\n"
            "    --disabled first   the first enabled action of --actions is taken\n"
            "    --disabled stay    the state does not change"
        )


def _in_batches(score: Scorer, states: Ints) -> Signal:
    if len(states) <= _BATCH:
        return score(states)
    return Signal.joined([score(states[k : k + _BATCH]) for k in range(0, len(states), _BATCH)])
