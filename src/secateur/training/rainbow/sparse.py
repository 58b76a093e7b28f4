"""A wide layer that skips the zeros which a ReLU leaves in its input.

Arrays are float32. `x` is (samples, inputs), and `weights` is (inputs, units).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from secateur import threads
from secateur.arrays import Floats
from secateur.kernels import CACHE_LINE, kernel, prefetch, summing_kernel
from secateur.training.rainbow.hardware import large_array
from secateur.training.rainbow.nonzeros import Nonzeros, keep, plus_product, room_for
from secateur.training.rainbow.parameters import Noise
from secateur.training.rainbow.strips import Strips, load, plus, store, strips, times

STRIP = 64  # The sums of that many units fit in the registers.
_BLOCK = 64  # A strip for each of that many inputs fits in the nearest cache.
_LINE = CACHE_LINE // 4  # Numbers.
_LINES_AHEAD = 4  # Fetched for each pair of samples: a row in all, if half of a batch is active.


class _Product(torch.autograd.Function):
    """`x @ weights`, for whole strips of units. A 0 in `x` gets no gradient, as its ReLU would
    pass none on."""

    @staticmethod
    def forward(context: Any, x: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(x, weights)
        return _product(x, weights, None)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        x, weights = context.saved_tensors
        found = torch.zeros(x.shape), large_array(*weights.shape)
        tensors = x, weights, gradients[0].contiguous(), *found
        arrays = [each.detach().numpy() for each in tensors]

        def back(start: int, stop: int) -> None:
            _back(room_for(1, len(x)), start, stop, *arrays)

        finish = threads.begin(lambda: back(0, len(weights) // 2))
        back(len(weights) // 2, len(weights))
        finish()
        return found


sparse_product: Callable[[Tensor, Tensor], Tensor] = _Product.apply


class _Noisy(NamedTuple):
    """Strips of the spread and of the units' noise, and the noise of each input."""

    spread: Strips
    units: Strips
    inputs: Floats


def drawn_product(x: Tensor, mean: Tensor, spread: Tensor, noise: Noise) -> Tensor:
    """Without a gradient. The weights are drawn a block at a time, and never written out."""
    noisy = _Noisy(strips(spread, STRIP), strips(noise.rows, STRIP), noise.columns.numpy())
    return _product(x, mean, noisy)


def _product(x: Tensor, weights: Tensor, noisy: _Noisy | None) -> Tensor:
    out, block = torch.zeros(len(x), weights.shape[1]), torch.empty(_BLOCK, STRIP)
    room = room_for(len(x), _BLOCK), strips(block, STRIP)
    _multiply(x.detach().numpy(), strips(weights, STRIP), noisy, strips(out, STRIP), *room)
    return out


@kernel
def _multiply(
    x: Floats, weights: Strips, noisy: _Noisy | None, out: Strips, active: Nonzeros, block: Strips
) -> None:
    """`block` holds one strip of the weights of some inputs, and `active` those inputs."""
    samples, across = len(x), len(out.numbers) // len(x)
    lines = -(-_BLOCK // samples) * STRIP // _LINE
    for first in range(0, x.shape[1], _BLOCK):
        coming = (first + _BLOCK) * across * STRIP
        for sample in range(samples):
            keep(x[sample, first : first + _BLOCK], active, sample)
        for strip in range(across):
            for k in range(min(_BLOCK, x.shape[1] - first)):
                at = (first + k) * across + strip
                drawn = load(weights, at)
                if noisy is not None:
                    scaled = times(load(noisy.spread, at), load(noisy.units, strip))
                    drawn = plus(drawn, noisy.inputs[first + k], scaled)
                store(block, k, drawn)
            for sample in range(samples):
                # The next block's weights come from memory meanwhile.
                for _ in range(lines):
                    prefetch(weights.numbers, np.uint64(coming))
                    if noisy is not None:
                        prefetch(noisy.spread.numbers, np.uint64(coming))
                    coming += _LINE
                at = sample * across + strip
                store(out, at, plus_product(load(out, at), active, sample, block, 0))


@summing_kernel
def _back(
    room: Nonzeros,
    start: int,
    stop: int,
    x: Floats,
    weights: Floats,
    gradient: Floats,
    for_x: Floats,
    for_weights: Floats,
) -> None:
    """Both gradients of the inputs from `start` to `stop`, by two samples at a time."""
    for k in range(start, stop):
        keep(x[:, k], room, 0)
        count, row, sums = room.counts[0], weights[k], for_weights[k]
        coming = (k + 2) * len(row)
        for unit in range(len(row)):
            sums[unit] = 0
        for pair in range(0, count, 2):
            for _ in range(_LINES_AHEAD):
                prefetch(weights, np.uint64(coming))
                prefetch(for_weights, np.uint64(coming))
                coming += _LINE
            a, b = room.places[0, pair], room.places[0, min(pair + 1, count - 1)]
            x_a, x_b = room.values[0, pair], room.values[0, pair + 1]
            from_a, from_b = gradient[a], gradient[b]
            for_a = for_b = np.float32(0)
            for unit in range(len(row)):
                one, other, weight = from_a[unit], from_b[unit], row[unit]
                for_a += weight * one
                for_b += weight * other
                sums[unit] += x_a * one + x_b * other
            for_x[a, k], for_x[b, k] = for_a, for_b
