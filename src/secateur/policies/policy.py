"""A network with its binding, and the action that its scores mean."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from secateur.arrays import Bools, Floats, Ints
from secateur.kernels import kernel
from secateur.policies.binding import Binding, Feature
from secateur.policies.black_box import BlackBox
from secateur.policies.network import Network, Signal, checked_network

NOT_A_NUMBER = -1
RECURRENT = "is recurrent, and an exact check needs a policy without memory"


@dataclass(frozen=True, eq=False)
class Policy:
    """`provenance` says how the policy was made, and is saved with it. So are its `scores`:
    "logits", "values", "ranks" if only their arg max is given out, or None if that is not known.

    A checkpoint may have an `encoding` for each value of an observation, which its binding takes
    over once the features are named. `to_zip` gives its zip again, with another network.
    """

    network: Network
    binding: Binding = field(default_factory=Binding)
    provenance: Mapping[str, Any] = field(default_factory=dict)
    name: str = "the policy"
    scores: str | None = None
    encoding: tuple[Feature, ...] = ()
    to_zip: Callable[[Network], bytes] | None = field(default=None, repr=False)

    def checked(self) -> "Policy":
        """A policy made in Python, held to the same rules as one from a file."""
        network = self.network
        if not isinstance(network, BlackBox):
            network = checked_network(network.layers, self.name, network.head)
        return replace(self, network=network, binding=Binding.from_dict(vars(self.binding)))


class Preference(NamedTuple):
    """For each observation: the best action, the best allowed one, and whether scores lay within
    single precision's rounding error of each other."""

    best: Ints
    best_allowed: Ints
    close: Bools


def prefer(scores: Signal, precise: Callable[[Ints], Signal], allowed: Bools) -> Preference:
    """The arg max, whatever the batch, the threads or the BLAS.

    Where single precision leaves doubt, `precise` scores those rows in double precision. Scores
    that even this cannot tell apart go to the lowest index.
    """
    best, gaps = _rank(scores.values, np.zeros(len(allowed)), allowed)
    doubtful = np.flatnonzero(~(gaps > 2 * scores.error))
    close = np.zeros(len(allowed), bool)
    if len(doubtful):
        again = precise(doubtful)
        best[doubtful], gaps = _rank(again.values, again.error, allowed[doubtful])
        # Half the margin above, so that rounding never decides which rows are counted.
        close[doubtful] = gaps <= again.error * np.finfo(np.float32).eps / np.finfo(float).eps
    return Preference(best[:, 0], best[:, 1], close)


def _rank(scores: Floats, ties: Floats, allowed: Bools) -> tuple[Ints, Floats]:
    best, gaps = np.empty((len(scores), 2), np.int32), np.empty(len(scores))
    _rank_rows(np.ascontiguousarray(scores, float), ties, allowed, best, gaps)
    return best, gaps


@kernel
def _rank_rows(scores: Floats, ties: Floats, allowed: Bools, best: Ints, gaps: Floats) -> None:
    """`best[row]` is the winner among all actions and among the allowed ones. `gaps[row]` is the
    smaller of their leads. Scores within `ties[row]` of the top are equal."""
    for row in range(len(scores)):
        gaps[row] = np.inf
        for restricted in range(2):
            top = second = -np.inf
            for action in range(scores.shape[1]):
                if allowed[row, action] or not restricted:
                    second = max(second, min(top, scores[row, action]))
                    top = max(top, scores[row, action])
            for action in range(scores.shape[1] - 1, -1, -1):
                competes = allowed[row, action] or not restricted
                if competes and scores[row, action] >= top - ties[row]:
                    best[row, restricted] = action
            gaps[row] = min(gaps[row], top - second)
        for action in range(scores.shape[1]):
            if not np.isfinite(scores[row, action] + ties[row]):
                best[row, 0] = best[row, 1] = NOT_A_NUMBER
                gaps[row] = np.nan
