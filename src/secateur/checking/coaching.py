"""What each action would cost the properties, for a search that fits a smaller policy.

The cost of an action in a state is how often candidates visit the state, times how much the action
harms a property, by the values of the last policy that was good enough. Values are averaged over a
horizon, so that to put off a goal costs something too. All this is only advice: a check says
whether a candidate keeps the properties.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.checking.control import REFUSED
from secateur.checking.ground import Ground
from secateur.checking.keeping import Requirement
from secateur.checking.payoffs import Stage, payoff_of, query_of
from secateur.checking.results import Answer

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Steps: TypeAlias = "csr_array[np.float64]"

_LEAST_STEPS, _MOST_STEPS = 30, 600
_MEMORY = 0.7  # The share of the candidates' visits that outlasts a round.
_EMPHASIS = 1.3  # How much more a property counts after each failure.
_ANCHOR = 0.5  # How much the last good policy's visits count.
_TEACHER = 0.2  # How much the first policy's values count.


@dataclass
class _Guide:
    """Advice for one requirement. With none, it advises to imitate, for all that have no payoff.

    `side` is 1 where a rise does harm, -1 where a fall does, and 0 where both do. `gains` are
    (states, actions): what an action adds to the value, in units of the room that it has.
    """

    requirement: Requirement | None
    stage: Stage
    earned: Floats
    steps: int
    discount: float = 1
    weight: float = 1
    side: float = 0
    visits: Floats = field(init=False)
    anchor: Floats = field(init=False)
    gains: Floats = field(init=False)
    first_gains: Floats = field(init=False)


def styles(required: Sequence[Requirement]) -> list[bool]:
    """Whether the coach is faithful, for each search that is worth making."""
    guided = any(query_of(each.property) for each in required)
    pinned = [each for each in required if each.original.value not in (0, 1)]
    free = guided and all(each.tolerance for each in pinned)
    return [False] * free + [True] * (bool(pinned) or not guided)


class Coach:
    """A `faithful` coach holds any change to be harm. Another asks only that nothing gets worse."""

    def __init__(self, ground: Ground, required: Sequence[Requirement], faithful: bool) -> None:
        self.ground, self.faithful = ground, faithful
        arena, chain = ground.arena, ground.matrix[ground.original]
        self._starts, self._guides = arena.start_chances(), []
        for each in required:
            if query := query_of(each.property):
                payoff = payoff_of(arena, query)
                stage = payoff.main._replace(moving=payoff.main.moving & ~arena.outside)
                steps = (
                    self._horizon(chain, stage) if payoff.tail else min(payoff.steps, _MOST_STEPS)
                )
                self._guides.append(_Guide(each, stage, payoff.earned, steps, payoff.discount))
        anywhere = Stage(~arena.outside, self._starts)
        self._general = _Guide(None, anywhere, self._starts, self._horizon(chain, anywhere))
        self._general.weight = 1e-3 if self._guides else 1
        self._guides.append(self._general)
        self._adopt(ground.original)
        for guide in self._guides:
            guide.visits, guide.first_gains = guide.anchor, guide.gains
            if guide.requirement and not faithful:
                # Of a value that may go neither way, the harm is where careless actions take it.
                (fall, rise), drift = guide.requirement.room(), guide.visits @ guide.gains
                guide.side = np.sign(drift.sum()) if fall == rise else 1 if rise < fall else -1
        # The less room there is, the more a rare state counts beside a common one.
        self._power = 1 if not faithful else 0.5 if required[0].tolerance else 0.2
        self._stress = np.ones((len(ground.observations), 1))
        self.costs = self._costs()

    def review(self, choices: Ints, broken: Sequence[tuple[Requirement, Answer | None]]) -> bool:
        """Bring the `costs` up to date with a candidate's check, and say whether it is good enough.
        It is if it only does better than it may: a smaller one will do worse."""
        rows, good = self.ground.rows(choices), True
        for requirement, answer in broken:
            guide = next((g for g in self._guides if g.requirement is requirement), self._general)
            change = answer.numbers()[0] - requirement.original.numbers()[0] if answer else 0
            if not (guide.side and guide.side * change < 0):
                guide.weight, good = guide.weight * _EMPHASIS, False
        if adopted := good and not self.faithful:
            self._adopt(rows)
        elif self.faithful and not good:
            self._stress[self.costs[np.arange(len(choices)), choices] > 0] += 2
        chain, most = self.ground.matrix[rows], max(guide.weight for guide in self._guides)
        for guide in self._guides:
            visits = guide.anchor if adopted else self._visits(chain, guide)
            guide.visits = _MEMORY * guide.visits + (1 - _MEMORY) * visits
            guide.weight = max(guide.weight / most, 1e-6)
        self.costs = self._costs()
        return good

    def _costs(self) -> Floats:
        """(observations, actions)."""
        ground, arena = self.ground, self.ground.arena
        total = np.zeros(arena.chosen.shape)
        for guide in self._guides:
            gains = guide.gains + _TEACHER * guide.first_gains
            harms = guide.side * gains if guide.side else np.abs(gains)
            total += (guide.weight * (guide.visits + _ANCHOR * guide.anchor))[:, None] * harms
        # To be refused, or to go where nothing is known, is worse than anything that is known.
        lost = np.where(arena.chosen == REFUSED, 1, (ground.matrix @ arena.outside)[arena.chosen])
        visits, stakes = self._general.visits + self._general.anchor, np.ptp(total, axis=1)
        total += 4 * lost * (stakes + visits / visits.sum())[:, None]
        if not self.faithful:  # An action is better named than left to the rule.
            return ground.pooled(total + ~arena.enabled * 1e-4 * stakes[:, None])
        return ground.pooled(total) ** self._power * self._stress

    def _adopt(self, rows: Ints) -> None:
        chain = self.ground.matrix[rows]
        for guide in self._guides:
            guide.anchor, guide.gains = self._visits(chain, guide), self._gains(chain, rows, guide)

    def _visits(self, chain: Steps, guide: _Guide) -> Floats:
        """Most states are never reached under a given policy, so the steps leave those out."""
        from scipy.sparse.csgraph import dijkstra

        depths = dijkstra(chain, indices=self._starts.nonzero()[0], unweighted=True, min_only=True)
        near, visits = np.flatnonzero(depths < guide.steps), np.zeros(len(depths))
        turned, moving = chain[near][:, near].T, guide.stage.moving[near]
        mass, total = self._starts[near], visits[near]
        for _ in range(guide.steps):
            total += (mass := mass * moving)
            mass = guide.discount * (turned @ mass)
        visits[near] = total
        return visits

    def _gains(self, chain: Steps, rows: Ints, guide: _Guide) -> Floats:
        ground, (moving, ends), chosen = self.ground, guide.stage, self.ground.arena.chosen
        if not guide.requirement:
            return ground.strays / guide.steps
        values, total, earned = ends, np.zeros(len(ends)), guide.earned[rows]
        for _ in range(guide.steps):
            total += values
            values = np.where(moving, earned + guide.discount * (chain @ values), ends)
        ahead = np.asarray(ground.matrix @ total) * guide.discount / max(guide.steps, 1)
        worth = guide.earned + ahead
        gains = np.where(chosen == REFUSED, 0, worth[chosen] - worth[rows, None])
        size = max(abs(self._starts @ values), 1e-2 * np.abs(values).max(), 1e-300)
        return np.asarray(gains / np.clip(min(guide.requirement.room()), 1e-2 * size, 1e2 * size))

    def _horizon(self, chain: Steps, stage: Stage) -> int:
        """Three times as long as the chain takes to get everywhere that it gets."""
        seen = front = self._starts > 0
        turned, depth = chain.T, 0
        while front.any() and 3 * depth < _MOST_STEPS:
            front = (turned @ (front & stage.moving) > 0) & ~seen
            seen, depth = seen | front, depth + 1
        return max(3 * depth, _LEAST_STEPS)
