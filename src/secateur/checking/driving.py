"""A policy at the controls of a simulator."""

from collections.abc import Callable, Sequence

import numpy as np

from secateur.arrays import Bools, Floats, Ints
from secateur.checking.control import GREEDY, Acting
from secateur.environments.observations import OverObservations
from secateur.environments.outcomes import Outcome
from secateur.environments.simulator import Simulator, View
from secateur.errors import InputError
from secateur.policies.binding import Binding
from secateur.policies.network import Network
from secateur.policies.observer import encoded
from secateur.policies.policy import NOT_A_NUMBER, prefer
from secateur.workers.pieces import Piece, digest

_SAMPLED_STEPS = 100


class Driver:
    """One binding on one simulator. Scores and actions are in the environment's order."""

    def __init__(self, simulator: Simulator, binding: Binding, acting: Acting = GREEDY) -> None:
        self.simulator, self.acting, self._features = simulator, acting, binding.features
        self.masked = binding.disabled == "mask"
        self._outputs = np.array([binding.actions.index(each) for each in simulator.actions])
        self._in_environment = np.argsort(self._outputs)
        # A model that is run as an environment has encoded its observations already.
        self._encodes = not (simulator.binding and simulator.binding.features == binding.features)
        texts = [feature.expression for feature in binding.features] * self._encodes
        self._values = OverObservations(texts, simulator.names, formulas=simulator.formulas)

    def inputs(self, observations: Floats) -> Floats:
        if not self._encodes:
            return observations.astype(np.float32)
        return encoded(
            self._features, self._values(observations), lambda k: f"for {observations[k]}"
        )

    def scores(self, network: Network, view: View) -> Floats:
        """An action that is not offered scores minus infinity. Of those that tie, only the one that
        a check would take has the highest score."""
        inputs = self.inputs(view.observations)
        signal, allowed = network.scores(inputs), self._allowed(view)
        best = prefer(signal, lambda rows: network.scores(inputs[rows], True), allowed).best_allowed
        if (best == NOT_A_NUMBER).any():
            raise self._not_finite()
        scores = np.where(allowed, signal.values.astype(float), -np.inf)
        scores[np.arange(len(best)), best] = np.nextafter(scores.max(axis=1), np.inf)
        return scores[:, self._outputs]

    def play(
        self,
        network: Network,
        numbers: Sequence[int],
        watch: Callable[[View], None] = lambda _: None,
    ) -> list[Outcome]:
        """A policy that samples draws from a sequence of each episode's own."""
        seed = self.simulator.seed
        draws = {k: np.random.default_rng([seed, k]) for k in numbers if self.acting.samples}

        def choose(view: View) -> Ints:
            if not self.acting.samples:
                return np.asarray(self.scores(network, view).argmax(axis=1))
            ends = self._chances(network, view).cumsum(axis=1)
            points = np.array([draws[k].random() for k in view.numbers]) * ends[:, -1]
            return np.asarray((ends <= points[:, None]).sum(axis=1))

        return self.simulator.play(numbers, choose, watch, self.masked)

    def facts(self, network: Network) -> Piece:
        """What tells one live environment or policy from another: how the first episode begins."""
        self.simulator.require_repeatable("--resume")
        views: list[View] = []
        (outcome,) = self.play(network, [0], views.append)
        begun = views[: min(outcome.steps, _SAMPLED_STEPS)]
        return {
            "--policy": digest(network),
            "the first episode": np.concatenate([view.observations for view in begun]),
            "the first episode's return": np.array([outcome.score]),
            "the policy's scores": np.concatenate([self.scores(network, view) for view in begun]),
        }

    def _allowed(self, view: View) -> Bools:
        """In the network's order. Where nothing is offered, everything is."""
        if view.offered is None:
            return np.ones((len(view.numbers), len(self._outputs)), bool)
        offered = view.offered | ~view.offered.any(axis=1, keepdims=True)
        return np.ascontiguousarray(offered[:, self._in_environment])

    def _chances(self, network: Network, view: View) -> Floats:
        allowed = self._allowed(view)[:, self._outputs]
        if epsilon := self.acting.epsilon:
            greedy = np.eye(allowed.shape[1])[self.scores(network, view).argmax(axis=1)]
            return np.asarray(
                (1 - epsilon) * greedy + epsilon * allowed / allowed.sum(axis=1, keepdims=True)
            )
        logits = np.where(
            allowed, network.logits(self.inputs(view.observations))[:, self._outputs], -np.inf
        )
        if not np.isfinite(top := logits.max(axis=1, keepdims=True)).all():
            raise self._not_finite()
        return np.asarray(np.exp(logits - top))

    def _not_finite(self) -> InputError:
        return InputError(f"the network's scores are not finite numbers in {self.simulator.name}")
