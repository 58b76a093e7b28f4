"""Estimates for one network after another, each from the same episodes."""

from collections.abc import Sequence

import numpy as np

from secateur.arrays import Floats
from secateur.checking.driving import Driver
from secateur.checking.measures import EstimateResult, Measure, estimate
from secateur.environments.observations import OverObservations
from secateur.environments.outcomes import collect
from secateur.environments.simulator import SIDE_BY_SIDE, View
from secateur.policies.network import Network
from secateur.prism.expressions import Type
from secateur.workers import pieces
from secateur.workers.pieces import Piece


class Simulation:
    def __init__(self, driver: Driver, measures: Sequence[Measure], episodes: int) -> None:
        self._driver, self._measures, self._episodes = driver, measures, episodes
        self._watched = [each for each in measures if each.kind == "ever"]
        texts = [str(each.operand) for each in self._watched]
        simulator = driver.simulator
        self._conditions = OverObservations(texts, simulator.names, Type.BOOL, simulator.formulas)

    def check(self, network: Network) -> EstimateResult:
        simulator, acting = self._driver.simulator, self._driver.acting
        if store := pieces.current():
            store.require_same("simulation", self.facts(network))
        numbers = range(self._episodes)
        played = collect(_play, (self, network), numbers, SIDE_BY_SIDE, "the policy", [network])
        held = dict(zip(self._watched, played.joined("held").T, strict=True))
        setting = (simulator.max_steps, simulator.seed, acting)
        return estimate(self._measures, played.outcomes, held, *setting)

    def facts(self, network: Network) -> Piece:
        return self._driver.facts(network)

    def play(self, network: Network, numbers: range) -> Piece:
        held = np.zeros((len(numbers), len(self._watched)), bool)

        def watch(view: View) -> None:
            if self._watched:
                rows = np.subtract(view.numbers, numbers.start)
                held[rows] |= self._conditions(view.observations) != 0

        return {"outcomes": self._driver.play(network, numbers, watch), "held": held}

    def mean_inputs(self, network: Network) -> Floats:
        """Over every observation of the episodes."""
        total, rows = np.zeros(network.inputs), 0

        def watch(view: View) -> None:
            nonlocal total, rows
            total = total + self._driver.inputs(view.observations).sum(axis=0)
            rows += len(view.numbers)

        self._driver.play(network, range(self._episodes), watch)
        return total / rows


def _play(shared: tuple[Simulation, Network], numbers: range) -> Piece:
    return shared[0].play(shared[1], numbers)
