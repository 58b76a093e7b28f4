"""A multilayer perceptron that knows how far rounding can have moved its scores.

A weight matrix is (outputs, inputs). The rounding error of a unit is proportional to the length of
its weights times the length of its input. Errors of different units are unrelated, so a later layer
stretches them by at most its largest singular value.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from secateur import threads
from secateur.arrays import Floats
from secateur.errors import InputError, require_one_of
from secateur.policies.dense import dense

# In units of the machine epsilon, far above the errors that trained networks show.
_SAFETY = 4.0
_POWER_ITERATIONS = 3
_BATCH = 512  # The layers' outputs for this many observations stay in the processor's cache.
_SELU = (1.6732632423543772, 1.0507009873554805)


def _sigmoid(x: Floats, _: float = 0) -> Floats:
    return np.exp(-np.logaddexp(0, -x))


def _elu(x: Floats, alpha: float) -> Floats:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


def _gelu(x: Floats, _: float) -> Floats:
    from scipy.special import ndtr

    return x * ndtr(x)


# Each takes the layer's own array, which it may overwrite, and the parameter `alpha`.
ACTIVATIONS: dict[str, Callable[[Floats, float], Floats]] = {
    "identity": lambda x, _: x,
    "relu": lambda x, _: x,  # `dense` applies it, in its pass over the outputs.
    "leaky_relu": lambda x, alpha: np.where(x > 0, x, alpha * x),
    "tanh": lambda x, _: np.tanh(x, out=x),
    "sigmoid": _sigmoid,
    "elu": _elu,
    "selu": lambda x, _: _SELU[1] * _elu(x, _SELU[0]),
    "softplus": lambda x, _: np.logaddexp(0, x),
    "silu": lambda x, _: x * _sigmoid(x),
    "gelu": _gelu,
    "gelu_tanh": lambda x, _: x * _sigmoid(1.5957691216057308 * (x + 0.044715 * x * x * x)),
}
DEFAULT_ALPHA = {"leaky_relu": 0.01, "elu": 1.0}  # In torch and in ONNX alike.


class Signal(NamedTuple):
    """A layer's output for each observation, and a bound on the rounding error of any unit."""

    values: Floats
    error: Floats

    @classmethod
    def of(cls, observations: Floats, precise: bool = False) -> "Signal":
        values: Floats = observations.astype(np.float64 if precise else np.float32, copy=False)
        return cls(values, np.zeros(len(values), values.dtype))

    @classmethod
    def joined(cls, parts: Sequence["Signal"]) -> "Signal":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Layer:
    """`alpha` is the slope of leaky_relu, or the scale of elu."""

    weights: Floats
    bias: Floats
    activation: str = "identity"
    alpha: float = 0.0

    def apply(self, signal: Signal) -> Signal:
        inputs = signal.values
        floor = 0 if self.activation == "relu" else -np.inf
        outputs = dense(inputs, self.weights, self.bias, floor)
        gain, longest_row, largest_bias = self._magnitudes
        terms = longest_row * np.sqrt(np.vecdot(inputs, inputs)) + largest_bias
        error = gain * signal.error + _SAFETY * np.finfo(inputs.dtype).eps * terms
        slope = 1.0 if self.activation in ("identity", "relu", "tanh") else 2 + abs(self.alpha)
        return Signal(ACTIVATIONS[self.activation](outputs, self.alpha), slope * error)

    def without_inputs(self, fills: Mapping[int, float]) -> "Layer":
        weights, columns = self.weights.copy(), list(fills)
        bias = self.bias + weights[:, columns] @ np.array(list(fills.values()), float)
        weights[:, columns] = 0
        return replace(self, weights=weights, bias=bias.astype(self.bias.dtype))

    @cached_property
    def _magnitudes(self) -> tuple[float, float, float]:
        """The largest singular value, the longest row, and the largest bias."""
        weights = self.weights
        lengths = np.sqrt(np.vecdot(weights, weights))
        if not 1e-15 < lengths.max() < 1e15:  # The squares need a double's range.
            weights = weights.astype(np.float64)
            lengths = np.sqrt(np.vecdot(weights, weights))
        direction, gain = weights[np.argmax(lengths)], float(lengths.max())
        for matrix in (weights, weights.T) * _POWER_ITERATIONS if gain else ():
            direction = matrix @ (direction / gain)
            gain = float(np.linalg.norm(direction))
        return gain, float(lengths.max()), float(np.abs(self.bias).max())


def forward(layers: Sequence[Layer], signal: Signal) -> Signal:
    if len(signal.values) > _BATCH:
        batches = [
            Signal._make(field[first : first + _BATCH] for field in signal)
            for first in range(0, len(signal.values), _BATCH)
        ]
        return Signal.joined(threads.each(partial(forward, layers), batches))
    # A score that overflows is looked at again in double precision, and refused there.
    with np.errstate(over="ignore", invalid="ignore"):
        for layer in layers:
            signal = layer.apply(signal)
    return signal


class Head(NamedTuple):
    """The last layer gives a distribution of returns for each action, whose mean is its score.

    With a `support`, it gives (actions, size) logits over that, as C51 does. Without, it gives
    (size, actions) quantiles, as QR-DQN does.
    """

    size: int
    support: tuple[float, ...] | None = None

    def apply(self, signal: Signal) -> Signal:
        outputs, error = signal
        rounding = _SAFETY * np.finfo(outputs.dtype).eps
        if self.support is None:
            quantiles = outputs.reshape(len(outputs), self.size, -1)
            return Signal(quantiles.mean(axis=1), error + rounding * np.abs(outputs).max(axis=1))
        logits, support = outputs.reshape(len(outputs), -1, self.size), np.array(self.support)
        with np.errstate(invalid="ignore"):
            weights = np.exp(logits - logits.max(axis=2, keepdims=True))
        means = weights @ support / weights.sum(axis=2)
        return Signal(means, 2 * np.abs(support).max() * (error + rounding))


@dataclass(frozen=True, eq=False)
class Network:
    layers: tuple[Layer, ...]
    head: Head | None = None

    @property
    def inputs(self) -> int:
        return int(self.layers[0].weights.shape[1])

    @property
    def outputs(self) -> int:
        return len(self.layers[-1].weights) // (self.head.size if self.head else 1)

    def with_weights(self, changed: Mapping[int, Floats]) -> Self:
        """New weights for some layers, by index. The others are shared."""
        layers = list(self.layers)
        for index, weights in changed.items():
            layers[index] = replace(layers[index], weights=weights)
        return replace(self, layers=tuple(layers))

    def without_inputs(self, fills: Mapping[int, float]) -> Self:
        """The network as if these inputs always had these values."""
        first, *others = self.layers
        return replace(self, layers=(first.without_inputs(fills), *others))

    def scores(self, observations: Floats, precise: bool = False) -> Signal:
        return self.scores_from(0, Signal.of(observations, precise))

    def scores_from(self, index: int, signal: Signal) -> Signal:
        """Given what goes into the layer with this index."""
        signal = forward(self.layers[index:], signal)
        return self.head.apply(signal) if self.head else signal

    def logits(self, observations: Floats) -> Floats:
        return self.scores(observations, precise=True).values


def checked_network(layers: Sequence[Layer], origin: str, head: Head | None = None) -> Network:
    """A network from outside, refused if its layers do not fit or hold what is not a number."""
    if not layers:
        raise InputError(f"{origin} has no layers")
    layers = [replace(each, weights=_real(each.weights), bias=_real(each.bias)) for each in layers]
    width = None
    for number, layer in enumerate(layers, 1):
        shape, place = layer.weights.shape, f"{origin}: layer {number}"
        require_one_of("activation", layer.activation, ACTIVATIONS)
        if len(shape) != 2 or 0 in shape or layer.bias.shape != shape[:1]:
            raise InputError(
                f"{place} has weights of shape {shape} and a bias of {layer.bias.shape}"
            )
        if width not in (None, shape[1]):
            raise InputError(f"{place} takes {shape[1]} inputs, but the one before gives {width}")
        if not all(np.isfinite(part).all() for part in (layer.weights, layer.bias, layer.alpha)):
            raise InputError(f"{place} has a weight or a bias that is not a finite number")
        width = shape[0]
    if head and not (head.size > 0 and len(layers[-1].bias) % head.size == 0):
        raise InputError(f"{origin}: its last layer does not give {head.size} values an action")
    return Network(tuple(layers), head)


def _real(numbers: Floats) -> Floats:
    array = np.asarray(numbers)
    return np.array(array, np.result_type(array, np.float32), copy=None, order="C")
