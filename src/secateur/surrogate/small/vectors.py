"""A simulator as the subject of a small tree, whose features are the observation's values."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from secateur.arrays import Bools, Floats, Ints, distinct_rows
from secateur.checking.driving import Driver
from secateur.environments.outcomes import Collection, Outcome, collect
from secateur.environments.simulator import SIDE_BY_SIDE, View
from secateur.policies.binding import Binding
from secateur.policies.fitting import observed_in
from secateur.policies.policy import Policy
from secateur.policies.tree import Tree, tree_network
from secateur.surrogate.small.columns import Column
from secateur.surrogate.small.datasets import Dataset
from secateur.workers.pieces import Piece


@dataclass(frozen=True, eq=False)
class VectorTable(Dataset):
    names: tuple[str, ...]
    observations: Floats
    offered: Bools | None

    @cached_property
    def columns(self) -> list[Column]:
        return [Column(name, (name,), f"{name} is {{}}") for name in self.names]

    @property
    def features(self) -> Floats:
        return self.observations

    def taken(self, actions: Ints, rows: Ints) -> Ints:
        return _first_offered(actions, None if self.offered is None else self.offered[rows])


@dataclass(frozen=True)
class VectorSubject:
    driver: Driver
    policy: Policy

    def player(self, tree: Tree) -> Policy:
        """It has one action for each leaf, so under a mask it falls back on the first offered."""
        simulator = self.driver.simulator
        rule = "mask" if self.driver.masked else None
        binding = Binding(observed_in(simulator), simulator.actions, rule)
        network = tree_network(tree, len(simulator.names))
        return Policy(
            network, binding, {"explains": self.policy.name, "env": simulator.name}, scores="ranks"
        )

    def scores(self, view: View) -> Floats:
        return self.driver.scores(self.policy.network, view)

    def record(self, numbers: range, driver: Tree | None = None) -> VectorTable:
        simulator = self.driver.simulator
        played = self._collect(VectorSubject._record, numbers, driver)
        seen, scores, taken = map(played.joined, ("seen", "scores", "taken"))
        last = np.roll(taken, 1)
        last[np.cumsum([0, *(each.steps for each in played.outcomes[:-1])])] = 0
        return VectorTable(
            env=simulator.name,
            actions=simulator.actions,
            agent=self.policy.name,
            outcomes=played.outcomes,
            scores=scores,
            last_action=last,
            screen=distinct_rows(seen)[1] + 1,
            names=simulator.names,
            observations=seen.astype(np.float32),
            offered=np.isfinite(scores) if self.driver.masked else None,
        )

    def outcomes(self, numbers: range, tree: Tree | None = None) -> Sequence[Outcome]:
        return self._collect(VectorSubject._outcomes, numbers, tree).outcomes

    def _collect(self, play: Callable[..., Piece], numbers: range, tree: Tree | None) -> Collection:
        player, name = "the tree" if tree else self.policy.name, [play.__name__, tree]
        return collect(partial(play, tree=tree), self, numbers, SIDE_BY_SIDE, player, name)

    def _record(self, numbers: range, tree: Tree | None) -> Piece:
        steer = tree and self._steering(tree)
        steps: dict[int, list[tuple[object, ...]]] = defaultdict(list)

        def choose(view: View) -> Ints:
            scores = self.scores(view)
            actions = steer(view) if steer else scores.argmax(axis=1)
            for number, *parts in zip(
                view.numbers, view.observations, scores, actions, strict=True
            ):
                steps[number].append(tuple(parts))
            return np.asarray(actions)

        outcomes = self.driver.simulator.play(numbers, choose, masked=self.driver.masked)
        seen, scores, taken = map(
            np.array, zip(*(s for k in numbers for s in steps[k]), strict=True)
        )
        return {"outcomes": outcomes, "seen": seen, "scores": scores, "taken": taken}

    def _outcomes(self, numbers: range, tree: Tree | None) -> Piece:
        simulator, masked = self.driver.simulator, self.driver.masked
        if tree is None:
            return {"outcomes": self.driver.play(self.policy.network, numbers)}
        return {"outcomes": simulator.play(numbers, self._steering(tree), masked=masked)}

    def by_chance(self, numbers: range) -> list[Outcome]:
        simulator = self.driver.simulator
        random = np.random.default_rng(simulator.seed)

        def choose(view: View) -> Ints:
            draws = random.random((len(view.numbers), len(simulator.actions)))
            return np.asarray(
                (draws + (0 if view.offered is None else view.offered)).argmax(axis=1)
            )

        return simulator.play(numbers, choose, masked=self.driver.masked)

    def _steering(self, tree: Tree) -> Callable[[View], Ints]:
        return lambda view: _first_offered(
            tree.act(view.observations.astype(np.float32)), view.offered
        )


def _first_offered(actions: Ints, offered: Bools | None) -> Ints:
    """In the place of each action that is not."""
    if offered is None:
        return actions
    return np.where(offered[np.arange(len(actions)), actions], actions, offered.argmax(axis=1))
