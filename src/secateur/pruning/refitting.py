"""Drops the weights that matter least, and refits the others by Adam."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.policies.network import Layer, Network
from secateur.pruning.gradients import Pass, softmax
from secateur.pruning.lessons import Batch, Lessons

VALUE, KEPT, FIRST, SECOND = range(4)
_RATE, _DECAY = 0.02, 1e-5
_BATCH, _STAGES = 256, 5
_WORK = 3e6  # Weights times steps in a stage, within bounds on the steps.
_SPARE = 2  # How many times as many weights there is room for as are to be kept.


class Refitter:
    """It works on standardised inputs, in single precision.

    Each layer is a table of (4, outputs, inputs + 1), with the bias in the last column: the VALUE,
    whether it is KEPT, and Adam's FIRST and SECOND moments.
    """

    def __init__(self, network: Network, lessons: Lessons) -> None:
        self._original, self._steps, batch = network, 0, lessons.batch(2048)
        self._mean, spread = batch.weights @ batch.observations, batch.observations.std(axis=0)
        self._scale = np.where(spread > 1e-6, spread, 1)
        self._tables = []
        for layer in network.layers:
            table = np.zeros((4, len(layer.bias), layer.weights.shape[1] + 1), np.float32)
            table[VALUE] = np.column_stack([layer.weights, layer.bias])
            table[KEPT], table[KEPT, :, -1] = table[VALUE] != 0, 1
            self._tables.append(table)
        first, last = self._tables[0][VALUE], self._tables[-1]
        first[:, -1] += first[:, :-1] @ self._mean
        first[:, :-1] *= self._scale
        gaps = batch.weights @ np.ptp(self._pass(batch).scores, axis=1)
        self._sharpness = np.float32(3 / max(gaps, 1e-20))
        if not network.head and network.layers[-1].activation == "identity":
            # What all the scores share decides nothing, and is most of a Q-value.
            shared = last[VALUE].mean(axis=0) * last[KEPT].all(axis=0)
            last[VALUE], self._sharpness = (last[VALUE] - shared) * self._sharpness, np.float32(1)

    @property
    def network(self) -> Network:
        layers = [replace(x, weights=x.weights.copy(), bias=x.bias.copy()) for x in self._layers()]
        weights = layers[0].weights / self._scale
        layers[0] = replace(layers[0], weights=weights, bias=layers[0].bias - weights @ self._mean)
        return replace(self._original, layers=tuple(layers))

    def train(self, lessons: Lessons, count: int, tick: Callable[[], None]) -> None:
        """Come down to this many weights in stages, and then let the learning rate fall."""
        kept = sum(int(table[KEPT, :, :-1].sum()) for table in self._tables)
        for fewer in np.geomspace(kept, max(count, 1), _STAGES + 1)[1:] if kept > count else ():
            self._thin(min(round(fewer), kept - 1), lessons.batch(1024), lessons.random)
            for _ in range(self._stage_length()):
                tick()
                self._learn(lessons.batch(_BATCH), _RATE)
        for rate in np.linspace(_RATE, 0, 2 * self._stage_length(), endpoint=False).tolist():
            tick()
            self._learn(lessons.batch(_BATCH), rate)

    def _stage_length(self) -> int:
        return int(np.clip(_WORK / sum(table[VALUE].size for table in self._tables), 10, 100))

    def _layers(self) -> list[Layer]:
        pairs = zip(self._original.layers, self._tables, strict=True)
        return [Layer(t[VALUE, :, :-1], t[VALUE, :, -1], x.activation, x.alpha) for x, t in pairs]

    def _pass(self, batch: Batch) -> Pass:
        standard = (batch.observations - self._mean) / self._scale
        return Pass(self._layers(), self._original.head, standard)

    def _learn(self, batch: Batch, rate: float) -> None:
        """The loss is minus the logarithm of 1 less the expected harm. Near its least that is the
        expected harm, and unlike that it has a slope where the policy is sure of a bad action."""
        run, self._steps = self._pass(batch), self._steps + 1
        logits = np.where(batch.allowed, run.scores * self._sharpness, -np.inf)
        with np.errstate(divide="ignore"):
            wanted = softmax(logits + np.log1p(-batch.harms))
        errors = run.back((softmax(logits) - wanted) * (self._sharpness * batch.weights[:, None]))
        rate *= (1 - 0.99**self._steps) ** 0.5
        for (values, kept, first, second), inputs, error in zip(
            self._tables, run.inputs, errors, strict=True
        ):
            gradient = np.empty_like(values)
            gradient[:, :-1] = error.T @ inputs + _DECAY * np.sign(values[:, :-1])
            gradient[:, -1] = error.sum(axis=0)
            gradient *= kept
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient * gradient - second)
            fan_in = max(1, np.count_nonzero(kept) / len(kept) - 1)
            values -= rate / fan_in**0.75 * first / (np.sqrt(second) + 1e-8)

    def _thin(self, count: int, batch: Batch, random: np.random.Generator) -> None:
        """What a dropped weight or unit gave on average is added to the biases."""
        share = _SPARE * count / sum(table[VALUE, :, :-1].size for table in self._tables)
        if share < 0.8:
            for k, (mean, inputs, error) in enumerate(self._sensed(batch, random)[1:]):
                effects = error @ self._tables[k + 1][VALUE, :, :-1] * inputs
                order = np.argsort(-np.vecdot(effects.T, effects.T), kind="stable")
                self._narrow(k, np.sort(order[: max(int(len(order) * share**0.5), 8)]), mean)
        self._balance(batch)
        sensed = self._sensed(batch, random)
        worths = [
            np.square(table[VALUE, :, :-1]) * (np.square(error).T @ np.square(inputs))
            for table, (_, inputs, error) in zip(self._tables, sensed, strict=True)
        ]
        flat = np.concatenate([[0], *(each.ravel() for each in worths)])
        level = np.partition(flat, place := max(len(flat) - count - 1, 0))[place]
        for table, (mean, _, _), worth in zip(self._tables, sensed, worths, strict=True):
            table[VALUE, :, -1] += (table[VALUE, :, :-1] * (worth <= level)) @ mean
            table[:, :, :-1] *= worth > level

    def _sensed(
        self, batch: Batch, random: np.random.Generator
    ) -> list[tuple[Floats, Floats, Floats]]:
        """For each layer: the mean input, the inputs less that, and the gradient of a random mix
        of the gaps between scores."""
        run = self._pass(batch)
        noise = random.standard_normal(run.scores.shape, np.float32)
        noise = (noise - noise.mean(axis=1, keepdims=True)) * np.sqrt(batch.weights)[:, None]
        pairs = zip(run.inputs, run.back(noise * self._sharpness), strict=True)
        return [(mean := batch.weights @ inputs, inputs - mean, error) for inputs, error in pairs]

    def _narrow(self, k: int, units: Ints, means: Floats) -> None:
        own, following = self._tables[k : k + 2]
        gone = np.setdiff1d(np.arange(len(means)), units)
        following[VALUE, :, -1] += following[VALUE][:, gone] @ means[gone]
        self._tables[k : k + 2] = own.take(units, 1), following.take([*units, -1], 2)

    def _balance(self, batch: Batch) -> None:
        """Scale the units to one size, where that changes nothing, so that one rate suits all."""
        powers = np.array([1, 0, -1, -2], np.float32)[:, None]
        for k, outputs in enumerate(self._pass(batch).inputs[1:]):
            if self._original.layers[k].activation in ("relu", "leaky_relu", "identity"):
                size = np.sqrt(batch.weights @ np.square(outputs))
                factors = np.where(size > 1e-6, size, 1).clip(0.1) ** powers
                self._tables[k] /= factors[:, :, None]
                self._tables[k + 1][:, :, :-1] *= factors[:, None]
