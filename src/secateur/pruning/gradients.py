"""Backpropagation through a perceptron, which must work without torch."""

from collections.abc import Sequence

import numpy as np

from secateur.arrays import Array, Floats
from secateur.policies.network import ACTIVATIONS, Head, Layer

_NUDGE = np.float32(1e-2)


class Pass:
    """The layers on some observations. Each has its `inputs`, and its `sums` before activation."""

    def __init__(self, layers: Sequence[Layer], head: Head | None, values: Floats) -> None:
        self._layers, self._head = layers, head
        self.inputs: list[Floats] = []
        self.sums: list[Floats] = []
        for layer in layers:
            self.inputs.append(values)
            self.sums.append(sums := values @ layer.weights.T + layer.bias)
            values = _activated(layer, sums)
        self.scores = values
        if head and head.support:
            self._chances = softmax(values.reshape(len(values), -1, head.size))
            self.scores = self._chances @ np.array(head.support, np.float32)
        elif head:
            self.scores = values.reshape(len(values), head.size, -1).mean(axis=1)

    def by_output(self, by_score: Floats) -> Floats:
        """From a gradient of the scores to that of the last layer's outputs."""
        if not (head := self._head):
            return by_score
        if not head.support:
            return np.tile(by_score / head.size, head.size)
        spread = np.array(head.support, np.float32) - self.scores[..., None]
        return np.asarray(by_score[..., None] * self._chances * spread).reshape(len(by_score), -1)

    def back(self, by_score: Floats) -> list[Floats]:
        """From a gradient of the scores to that of each layer's sums."""
        gradient, found = self.by_output(by_score), []
        for k, layer in reversed(list(enumerate(self._layers))):
            found.append(gradient * slopes(layer, self.sums[k]))
            gradient = found[-1] @ layer.weights if k else gradient
        return found[::-1]


def softmax(logits: Floats) -> Floats:
    # The floor keeps products of these out of the subnormal numbers, which are slow.
    powers = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -20))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def slopes(layer: Layer, sums: Floats) -> Array:
    if layer.activation in ("relu", "identity"):
        return sums > (0 if layer.activation == "relu" else -np.inf)
    return (_activated(layer, sums + _NUDGE) - _activated(layer, sums - _NUDGE)) / (2 * _NUDGE)


def _activated(layer: Layer, sums: Floats) -> Floats:
    if layer.activation == "relu":
        return np.maximum(sums, 0)
    return ACTIVATIONS[layer.activation](sums.copy(), layer.alpha)
