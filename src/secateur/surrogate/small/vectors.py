"""A simulator as the subject of a small tree, whose features are the observation's values."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secateur.arrays import Bools, Floats, Ints, distinct_rows
from secateur.checking.driving import Driver
from secateur.environments.outcomes import Outcome
from secateur.environments.simulator import View
from secateur.policies.binding import Binding
from secateur.policies.fitting import observed_in
from secateur.policies.policy import Policy
from secateur.policies.tree import Tree, tree_network
from secateur.surrogate.small.columns import Column
from secateur.surrogate.small.datasets import Dataset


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
        simulator, steer = self.driver.simulator, driver and self._steering(driver)
        steps: dict[int, list[tuple[object, ...]]] = defaultdict(list)

        def choose(view: View) -> Ints:
            scores = self.scores(view)
            actions = steer(view) if steer else scores.argmax(axis=1)
            offered = np.isfinite(scores)
            for number, *parts in zip(
                view.numbers, view.observations, scores, offered, actions, strict=True
            ):
                steps[number].append(tuple(parts))
            return np.asarray(actions)

        outcomes = simulator.play(numbers, choose, masked=self.driver.masked)
        seen, scores, offered, taken = map(
            np.array, zip(*(s for k in numbers for s in steps[k]), strict=True)
        )
        last = np.roll(taken, 1)
        last[np.cumsum([0, *(each.steps for each in outcomes[:-1])])] = 0
        return VectorTable(
            env=simulator.name,
            actions=simulator.actions,
            agent=self.policy.name,
            outcomes=tuple(outcomes),
            scores=scores,
            last_action=last,
            screen=distinct_rows(seen)[1] + 1,
            names=simulator.names,
            observations=seen.astype(np.float32),
            offered=offered if self.driver.masked else None,
        )

    def outcomes(self, numbers: range, tree: Tree | None = None) -> list[Outcome]:
        if tree is None:
            return self.driver.play(self.policy.network, numbers)
        return self.driver.simulator.play(numbers, self._steering(tree), masked=self.driver.masked)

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
