"""The search for the sparsest network that keeps every property.

A descent cuts a share of the weights, and trains what is left for a few rounds. If a check then
passes, it goes on from there; if not, it goes back, and cuts less. Safety is not monotone in what
is cut, so descents are repeated while they help.
"""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from secateur.checking.coaching import Coach, styles
from secateur.checking.results import CheckResult
from secateur.checking.search import Search, Searched
from secateur.policies.network import Network
from secateur.policies.policy import Policy
from secateur.pruning.choosing import Chooser
from secateur.pruning.cuts import smallest_first
from secateur.pruning.lessons import Lessons
from secateur.pruning.refitting import Refitter
from secateur.pruning.units import count_weights, without_dead_units, without_silent_weights

_LARGEST_CUT, _BISECTIONS = 0.75, 6
_ROUNDS, _FAILURES, _DESCENTS = 6, 8, 2


@dataclass(frozen=True)
class ShrinkResult(Searched):
    """The weights are those that are not 0, without the biases. `widths` begin with the inputs."""

    _view = "searches:SHRUNK"

    weights_before: int
    weights_after: int
    widths_before: tuple[int, ...]
    widths_after: tuple[int, ...]
    shrunk: CheckResult
    policy: Policy = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "weights_before": self.weights_before,
            "weights_after": self.weights_after,
            "widths_before": list(self.widths_before),
            "widths_after": list(self.widths_after),
            "shrunk": self.shrunk.to_dict(),
            **super().to_dict(),
        }


def sparsest(search: Search, policy: Policy, repair: bool) -> ShrinkResult:
    network = policy.network

    def explore() -> None:
        start = without_dead_units(without_silent_weights(network, search.ground.met()))
        search.judge(start, count_weights(start))
        smaller = _by_magnitude(search, start)
        # Where every action must stay, choosing often does better than refitting.
        for faithful in styles(search.required):
            kinds: list[type[Chooser | Refitter]] = [Refitter] if repair else []
            for kind in [Chooser, *kinds] if faithful or not repair else kinds:
                descent = partial(_descend, faithful, kind, smaller if faithful else start)
                search.while_it_helps(descent, 1 if faithful else _DESCENTS)

    size, found, check = search.run("weights", count_weights(network), explore)
    scores = None if repair and policy.scores == "values" else policy.scores
    return ShrinkResult(
        weights_before=count_weights(network),
        weights_after=size,
        widths_before=_widths(network),
        widths_after=_widths(found),
        shrunk=check,
        policy=replace(policy, network=found, to_zip=None, scores=scores),
        **search.account(),
    )


def _by_magnitude(search: Search, network: Network) -> Network:
    """A quick first answer, by bisection."""
    cutter, count = smallest_first(network, range(len(network.layers))), count_weights(network)
    total, low, high = sum(layer.weights.size for layer in network.layers), count / 100, count
    for _ in range(_BISECTIONS if count > 1 else 0):
        middle = int((low * high) ** 0.5)
        candidate = without_dead_units(cutter(1 - middle / total))
        if search.judge(candidate, count_weights(candidate)):
            low = middle
        else:
            network, high = candidate, middle
    return network


def _descend(
    faithful: bool,
    kind: type[Chooser | Refitter],
    start: Network,
    search: Search,
    random: np.random.Generator,
) -> None:
    if not (count := count_weights(start)):
        return
    ground = search.ground
    coach = Coach(ground, search.required, faithful)
    safe, cut, failures = kind(start, Lessons(coach, random)), 0.2 if faithful else _LARGEST_CUT, 0
    while failures < _FAILURES and count:
        pupil, fewer = deepcopy(safe), min(int(count * (1 - cut)), count - 1)
        for round_ in range(_ROUNDS):
            pupil.train(Lessons(coach, random), fewer, search.watch_clock)
            network = without_dead_units(pupil.network)
            broken = search.judge(network, count_weights(network))
            scores = network.scores(ground.observations).values
            good = coach.review(np.where(ground.allowed, scores, -np.inf).argmax(axis=1), broken)
            if good and (left := count_weights(pupil.network)) < count:
                safe, count, failures = pupil, left, 0
                cut = min(cut * (1.5 if round_ < 2 else 1.1), _LARGEST_CUT)
                break
        else:
            cut = max(0.4 * cut, 0.002) if faithful else max(0.6 * cut, 0.03)
            failures += 1


def _widths(network: Network) -> tuple[int, ...]:
    return (network.inputs, *(len(layer.bias) for layer in network.layers))
