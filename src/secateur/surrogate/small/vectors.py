"""A simulator as the subject of a small tree, whose features are the observation's values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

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
from secateur.surrogate.small.counterfactuals import Counterfactual, Still, confirms
from secateur.surrogate.small.datasets import Dataset
from secateur.surrogate.small.reasons import Reasoner
from secateur.surrogate.small.recipe import Wishes, explain_small
from secateur.surrogate.small.results import TreeResult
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
        provenance = {"explains": self.policy.name, "env": simulator.name}
        return Policy(network, binding, provenance, scores="ranks")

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
        steps: dict[int, list[tuple[object, ...]]] = {number: [] for number in numbers}

        def choose(view: View) -> Ints:
            scores = self.scores(view)
            actions = _steer(tree, view) if tree else scores.argmax(axis=1)
            for k, number in enumerate(view.numbers):
                steps[number].append((view.observations[k], scores[k], actions[k]))
            return np.asarray(actions)

        outcomes = self._play(numbers, choose)
        seen, scores, taken = map(np.array, zip(*chain(*steps.values()), strict=True))
        return {"outcomes": outcomes, "seen": seen, "scores": scores, "taken": taken}

    def _outcomes(self, numbers: range, tree: Tree | None) -> Piece:
        if tree is None:
            return {"outcomes": self.driver.play(self.policy.network, numbers)}
        return {"outcomes": self._play(numbers, partial(_steer, tree))}

    def by_chance(self, numbers: range) -> list[Outcome]:
        simulator = self.driver.simulator
        random = np.random.default_rng(simulator.seed)

        def choose(view: View) -> Ints:
            draws = random.random((len(view.numbers), len(simulator.actions)))
            offered = 0 if view.offered is None else view.offered
            return np.asarray((draws + offered).argmax(axis=1))

        return self._play(numbers, choose)

    def _play(self, numbers: range, choose: Callable[[View], Ints]) -> list[Outcome]:
        return self.driver.simulator.play(numbers, choose, masked=self.driver.masked)


def explain_vectors(subject: VectorSubject, episodes: int, wishes: Wishes) -> TreeResult:
    data, simulator = subject.record(range(episodes)), subject.driver.simulator

    def stills(reasoner: Reasoner, episode: int, steps: Sequence[int]) -> Iterator[Still]:
        for step in steps:
            found = _counterfactual(data, subject, reasoner.tree, data.row(episode, step))
            yield Still(reasoner.why(episode, step), found)

    setting = {"id": simulator.name, "seed": simulator.seed, "max_steps": simulator.max_steps}
    return explain_small(data, subject, wishes, setting, stills)


def _counterfactual(
    data: VectorTable, subject: VectorSubject, tree: Tree, row: int
) -> Counterfactual | None:
    """A value goes to one that was observed. Its move is measured in standard deviations."""

    def act(rows: Floats) -> Ints:
        return data.taken(tree.act(rows), np.full(len(rows), row))

    found, before = [], act(data.features[[row]])[0]
    for column in np.unique(tree.column[~tree.is_leaf]):
        values = np.unique(data.features[:, column])
        rows = data.features[[row] * len(values)]
        rows[:, column] = values
        if len(changed := np.flatnonzero(act(rows) != before)):
            moves = values[changed].astype(float) - data.features[row, column]
            k = np.abs(moves).argmin()
            distance = abs(moves[k]) / data.features[:, column].std()
            found.append((distance, column, float(moves[k]), rows[changed[[k]]]))
    if not found:
        return None
    _, column, move, moved = min(found, key=lambda each: each[:2])
    view = View([0], moved.astype(float), None if data.offered is None else data.offered[[row]])
    action, answer = act(moved)[0], subject.scores(view).argmax()
    return Counterfactual(
        name=data.names[column],
        move=(move,),
        tree_action=data.actions[action],
        agent_action=data.actions[answer],
        confirmed=confirms(data.action[row], answer, action),
    )


def _steer(tree: Tree, view: View) -> Ints:
    return _first_offered(tree.act(view.observations.astype(np.float32)), view.offered)


def _first_offered(actions: Ints, offered: Bools | None) -> Ints:
    """In the place of each action that is not."""
    if offered is None:
        return actions
    return np.where(offered[np.arange(len(actions)), actions], actions, offered.argmax(axis=1))
