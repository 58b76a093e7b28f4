"""Convolutions that take each distinct patch once.

A game's frames are flat colours and repeated sprites, so most patches of a batch equal others in
it, and equal patches have equal outputs. An image is held as a table of distinct rows of channels.
"""

from collections.abc import Callable, Sequence
from functools import cache
from math import gcd
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from secateur.arrays import Array, Floats, Ints
from secateur.environments.packing import number
from secateur.kernels import kernel
from secateur.training.rainbow.convolution import Windows


class Patches(NamedTuple):
    """`windows` has the `Windows.chosen` of each convolution, whose patches are all distinct.
    `places` has, for each image, the row of the last output that is at each of its places."""

    rows: Tensor
    windows: tuple[Ints, ...]
    places: Ints

    def convolve(self, layers: Sequence[Callable[[Windows], Tensor]]) -> Tensor:
        """A layer gives a row for each patch. The result has a row for each image."""
        rows = self.rows
        for layer, windows in zip(layers, self.windows, strict=True):
            rows = layer(Windows(rows, windows)).relu_()
        return _joined(rows, self.places)


def distinct_patches(
    images: Array, convolutions: Sequence[tuple[int, int]], scale: Callable[[Tensor], Tensor]
) -> Patches:
    """From bytes (images, down, across, channels), and the kernel and stride of each layer."""
    rows, kinds = _distinct(images)
    windows = []
    for width, stride in convolutions:
        places = _windows(kinds.shape[1:], width, stride)
        patches, kinds = _distinct(kinds.reshape(len(kinds), -1).take(places, axis=1))
        windows.append(patches.T.astype(np.uint32, order="C"))
    return Patches(scale(torch.from_numpy(rows)), tuple(windows), kinds.reshape(len(kinds), -1))


@cache
def _windows(shape: tuple[int, int], width: int, stride: int) -> Ints:
    """The places of an image that each place of the output reads."""
    places = np.arange(np.prod(shape)).reshape(shape)
    windows = sliding_window_view(places, (width, width))[::stride, ::stride]
    return windows.reshape(*windows.shape[:2], -1)


def _distinct(array: Array) -> tuple[Array, Ints]:
    """The distinct rows along the last axis, and which of them each is."""
    words = array.reshape(-1, array.shape[-1]).view(f"i{gcd(array[0, 0, 0].nbytes, 8)}")
    keys, kinds = np.empty_like(words), np.empty(array.shape[:-1], np.int32)
    bits = len(words).bit_length() + 1
    count = _number(words, keys, np.zeros(1 << bits, np.uint32), 64 - bits, kinds.ravel())
    return keys[:count].view(array.dtype), kinds


@kernel
def _number(words: Ints, keys: Ints, index: Ints, shift: int, kinds: Ints) -> Any:
    count = np.uint64(0)
    for row in range(len(words)):
        kinds[row], count = number(keys, index, shift, count, words, np.uint64(row))
    return count


class _Join(torch.autograd.Function):
    """`rows[chosen].flatten(1)`, whose gradient torch sums several times slower."""

    @staticmethod
    def forward(context: Any, rows: Tensor, chosen: Ints) -> Tensor:
        context.shape, context.chosen = rows.shape, chosen.ravel()
        return rows.index_select(0, torch.from_numpy(context.chosen)).view(len(chosen), -1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        sums, parts = torch.zeros(context.shape), gradients[0].reshape(len(context.chosen), -1)
        _add_rows(parts.contiguous().numpy(), context.chosen, sums.numpy())
        return sums, None


_joined: Callable[[Tensor, Ints], Tensor] = _Join.apply


@kernel
def _add_rows(parts: Floats, chosen: Ints, sums: Floats) -> None:
    for k in range(len(chosen)):
        part, total = parts[k], sums[chosen[k]]
        for channel in range(len(part)):
            total[channel] += part[channel]
