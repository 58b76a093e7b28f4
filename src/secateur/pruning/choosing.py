"""Chooses which of a network's weights to keep, and changes none.

The loss is a squared hinge: each action should trail a best one by a margin, in proportion to its
harm. A sweep tries every weight in turn, and drops or restores it where that lowers the loss by
more than a weight's price. Each flip sees those before it, through layers taken as linear. A step
along the gradient would not: it flips thousands of weights to mend one fault.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from secateur.arrays import Bools, Floats, Ints
from secateur.kernels import summing_kernel
from secateur.policies.network import Network
from secateur.pruning.gradients import Pass, slopes
from secateur.pruning.lessons import Batch, Lessons
from secateur.pruning.units import count_weights, narrowed, read_units

_SWEEPS, _SETTLING = 12, 2
# Weights times observations in a sweep, within bounds on the batch.
_WORK, _FAITHFUL_WORK = 1e8, 2e9
_LEAST_MARGIN = np.float32(1e-3)
_PICKY = 100  # How much an action's harm counts against its score, in the choice of a best one.
_SCALES = np.geomspace(0.5, 2, 9, dtype=np.float32)

F = np.float32


class Chooser:
    """`_pool` has the weights that may be restored, as they were. It loses only whole units."""

    def __init__(self, network: Network, lessons: Lessons) -> None:
        self.network = self._pool = network
        batch = lessons.batch(1024)
        spread = batch.weights @ np.ptp(self._pass(batch).scores, axis=1)
        self._sharpness, self._price = F(3 / max(spread, 1e-20)), 1e-3 / count_weights(network)

    def train(self, lessons: Lessons, count: int, tick: Callable[[], None]) -> None:
        """Come down to about this many weights."""
        settled, work = 0, _FAITHFUL_WORK if lessons.faithful else _WORK
        for _ in range(_SWEEPS):
            tick()
            size = sum(layer.weights.size for layer in self.network.layers)
            batch = lessons.batch_for(self.network, int(np.clip(work / size, 1024, 16384)))
            self._sweep(batch, count, lessons.faithful, lessons.random)
            excess = count_weights(self.network) / max(count, 1)
            self._price *= min(1.2 * excess**2, 4) if excess > 1.01 else 0.8
            if (settled := settled + (excess <= 1.01)) == _SETTLING:
                break
        for k in range(len(self.network.layers) - 1):
            if np.count_nonzero(read := read_units(self.network, k)) < 0.7 * len(read):
                self.network, self._pool = (
                    narrowed(n, k, read) for n in (self.network, self._pool)
                )

    def _pass(self, batch: Batch) -> Pass:
        layers = [
            replace(x, weights=_single(x.weights), bias=_single(x.bias))
            for x in self.network.layers
        ]
        return Pass(layers, self.network.head, batch.observations)

    def _sweep(self, batch: Batch, count: int, faithful: bool, random: np.random.Generator) -> None:
        """From the last layer down, so that what enters a layer is still as it was."""
        run, actions = self._pass(batch), np.eye(batch.harms.shape[1], dtype=F)
        liked = self._sharpness * run.scores - _PICKY * (1e6 if faithful else 1) * batch.harms
        best = actions[np.where(batch.allowed, liked, -np.inf).argmax(axis=1)]
        leads = _single((run.scores - np.vecdot(run.scores, best)[:, None]).T)
        excess = (batch.harms - np.vecdot(batch.harms, best)[:, None]).clip(0)
        stakes = _single((excess * batch.weights[:, None]).T)
        scale = self._as_they_are(leads, stakes) if faithful else self._sharpened(leads, stakes)
        shortfalls = 1 + scale * leads
        effects = np.stack([run.by_output((scale * (a - best).T).T).T for a in actions], axis=1)
        surplus, changed = count_weights(self.network) - count, {}
        for k, layer in reversed(list(enumerate(self.network.layers))):
            sums, pool = _single(run.sums[k].T), self._pool.layers[k].weights
            # A ReLU is followed exactly, as a flip often wakes or silences it.
            floor, kept = F(0 if layer.activation == "relu" else -np.inf), layer.weights != 0
            effects = _single(effects if floor == 0 else effects * slopes(layer, sums)[:, None])
            order, spare = random.permutation(len(pool)), np.empty((2, len(best)), F)
            loss = (shortfalls, stakes, effects)
            state = (kept, sums, _single(run.inputs[k].T), floor)
            surplus = _flip(_single(pool), order, state, loss, F(self._price), surplus, spare)
            changed[k] = pool * kept
            if k:
                effects *= (sums > floor)[:, None]
                flat = _single(changed[k]).T @ effects.reshape(len(pool), -1)
                effects = flat.reshape(-1, *shortfalls.shape)
        self.network = self.network.with_weights(changed)

    def _sharpened(self, leads: Floats, stakes: Floats) -> Floats:
        """One margin for all the observations, whichever gives the least loss."""
        scales = self._sharpness * _SCALES
        losses = [np.vdot(stakes, np.maximum(1 + each * leads, 0) ** 2) for each in scales]
        self._sharpness = scales[np.argmin(losses)]
        return np.full(leads.shape[1], self._sharpness)

    def _as_they_are(self, leads: Floats, stakes: Floats) -> Floats:
        """Each observation's own margin, so that none is given up for the sake of others."""
        gaps = np.abs(np.where(stakes > 0, leads, -np.inf).max(axis=0))
        return np.asarray(1 / np.maximum(gaps, _LEAST_MARGIN / self._sharpness))


def _single(array: Floats) -> Floats:
    return np.ascontiguousarray(array, F)


@summing_kernel
def _flip(
    pool: Floats,
    order: Ints,
    state: tuple[Bools, Floats, Floats, F],
    loss: tuple[Floats, Floats, Floats],
    price: F,
    surplus: int,
    spare: Floats,
) -> int:
    """Arrays end in the axis of the observations. `effects` is (units, actions, observations): how
    a unit's output moves the `shortfalls`. A drop earns its price while there is a `surplus`."""
    (kept, sums, inputs, floor), (shortfalls, stakes, effects) = state, loss
    slope, change = spare[0], spare[1]
    for unit in order:
        own, effect, fresh = sums[unit], effects[unit], False
        for source in range(pool.shape[1]):
            if pool[unit, source] == 0:
                continue
            if not fresh:
                slope[:], fresh = 0, True
                for action in range(len(stakes)):
                    stake, short, moves = stakes[action], shortfalls[action], effect[action]
                    for n in range(len(own)):
                        slope[n] += (
                            F(2) * stake[n] * max(short[n], F(0)) * moves[n] * F(own[n] > floor)
                        )
            entering, drops = inputs[source], kept[unit, source]
            step = -pool[unit, source] if drops else pool[unit, source]
            allowance, rise = (price * F(surplus > 0) if drops else -price), F(0)
            for n in range(len(own)):
                rise += slope[n] * entering[n]
            if step * rise >= allowance:  # The loss is convex, so it rises by at least that.
                continue
            for n in range(len(own)):
                change[n] = max(own[n] + step * entering[n], floor) - max(own[n], floor)
            rise = F(0)
            for action in range(len(stakes)):
                stake, short, moves = stakes[action], shortfalls[action], effect[action]
                for n in range(len(own)):
                    old, new = max(short[n], F(0)), max(short[n] + moves[n] * change[n], F(0))
                    rise += stake[n] * (new - old) * (new + old)
            if rise < allowance:
                kept[unit, source], surplus, fresh = not drops, surplus + 1 - 2 * drops, False
                for n in range(len(own)):
                    own[n] += step * entering[n]
                for action in range(len(stakes)):
                    short, moves = shortfalls[action], effect[action]
                    for n in range(len(own)):
                        short[n] += moves[n] * change[n]
    return surplus
