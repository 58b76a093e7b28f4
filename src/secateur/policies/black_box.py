"""Networks that are run, not read: a function, a torch module, any ONNX graph.

Their rounding error is unknown. So close calls are run again one observation at a time, which makes
the choice independent of the batch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from secateur.arrays import Array, Floats
from secateur.errors import InputError, users_code
from secateur.policies.network import Network, Signal

_CLOSE = 1e-4  # Of the largest score. Batch size alone moves a score by some 1e-5 of that.
_LOWEST = -1e300


@dataclass(frozen=True, eq=False)
class BlackBox(Network, ABC):
    """`layers` are the weight matrices that could be found, in no assumed arrangement.

    Its `sizes` are those of its binding. The inputs in `cut` read as the values there.
    """

    name: str = "the policy"
    sizes: tuple[int, int] = (0, 0)
    cut: Mapping[int, float] = field(default_factory=dict)

    @abstractmethod
    def run(self, observations: Floats) -> list[Array]:
        """All its outputs."""

    @property
    def inputs(self) -> int:
        return self.sizes[0]

    @property
    def outputs(self) -> int:
        return self.sizes[1]

    def fitted(self, inputs: int, outputs: int) -> Self:
        """With the sizes of a binding, and only the layers that its scores depend on."""
        sized = replace(self, sizes=(self.inputs or inputs, outputs))
        return sized.without_idle_layers() if self.layers and sized.inputs == inputs else sized

    def without_idle_layers(self) -> Self:
        return self

    def which_output(self) -> int:
        """The place of the scores among its outputs."""
        observations = np.zeros((2, self.inputs), np.float32)
        return self._place(self.run(observations), observations)

    def without_inputs(self, fills: Mapping[int, float]) -> Self:
        return replace(self, cut={**self.cut, **fills})

    def scores(self, observations: Floats, precise: bool = False) -> Signal:
        observations = observations.copy()
        observations[:, list(self.cut)] = list(self.cut.values())
        if precise:
            values = np.concatenate([self._scores(each) for each in observations[:, None]])
            return Signal(values, _sizes(values) * np.finfo(float).eps)
        # The first observation is run alone too, and in a batch of at least two.
        values = self._scores(np.concatenate([observations, observations[:1]]))[:-1]
        error = _sizes(values) * _CLOSE
        if (np.abs(self._scores(observations[:1]) - values[0]) > 100 * error[0] + 1e-6).any():
            raise InputError(
                f"{self.name} gives other scores for an observation when it is one of a batch. It "
                "must treat each row on its own, so check its axes, and must not be random."
            )
        return Signal(values, error)

    def logits(self, observations: Floats) -> Floats:
        """Scores that are probabilities already are taken as such. The first ones decide that."""
        self.scores(observations[:1])
        values = self.scores(observations, precise=True).values
        chances = (values >= 0).all(axis=1) & (np.abs(values.sum(axis=1) - 1) < 0.02)
        if not self._found.setdefault("probabilities", bool(chances.all())):
            return np.where(values <= _LOWEST, -np.inf, values)
        if not chances.all():
            raise InputError(f"{self.name} gives probabilities in some states, and not in others")
        with np.errstate(divide="ignore"):
            return np.log(values)

    @cached_property
    def _found(self) -> dict[str, bool]:
        return {}

    def _scores(self, observations: Floats) -> Floats:
        outputs = self.run(observations.copy())
        # Minus infinity masks an action. As a finite number, it still loses to any other.
        return outputs[self._place(outputs, observations)].astype(float).clip(min=_LOWEST)

    def _place(self, outputs: list[Array], observations: Floats) -> int:
        shape = (len(observations), self.outputs)
        places = [k for k, a in enumerate(outputs) if a.shape == shape and a.dtype.kind in "fiub"]
        if len(places) != 1:
            shapes = " and ".join(str(each.shape) for each in outputs) or "nothing"
            raise InputError(
                f"for observations of shape {observations.shape}, {self.name} gives {shapes}. It "
                f"must give one array of shape {shape}: a score for each of the {self.outputs} "
                "actions, such as Q-values or logits, and not the action itself."
            )
        return places[0]


def _sizes(values: Floats) -> Floats:
    """The largest score of each row in size, apart from those so low that they mask an action."""
    masks = values < -1e6 * np.maximum(np.abs(values.max(axis=1, keepdims=True)), 1)
    return np.asarray(np.abs(np.where(masks, 0, values)).max(axis=1))


@dataclass(frozen=True, eq=False)
class Function(BlackBox):
    function: Callable[[Floats], object] = field(kw_only=True)

    def run(self, observations: Floats) -> list[Array]:
        with users_code(f"{self.name}, on float32 observations of shape {observations.shape},"):
            scores = self.function(observations)
            return [np.asarray(scores.detach().cpu() if hasattr(scores, "detach") else scores)]
