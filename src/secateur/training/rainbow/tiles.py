"""Frames cut into square tiles, as wide as the first convolution's stride.

Over tiles, that convolution has a stride of 1 and many channels, which is faster to run.
A tiled frame is (down, across, pixels), and a stack of them (down, across, history * pixels).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from secateur.arrays import Array, Floats, Ints
from secateur.training.rainbow.hardware import Hardware
from secateur.training.rainbow.patches import Patches, distinct_patches


def tiled(frames: Array, side: int) -> Array:
    """From (frames, height, width). A rim that fills no tile is never convolved, so it goes."""
    down, across = (size // side for size in frames.shape[1:])
    grid = frames[:, : down * side, : across * side].reshape(-1, down, side, across, side)
    return grid.swapaxes(2, 3).reshape(-1, down, across, side * side)


class Scaling(NamedTuple):
    """An input is (pixel - background) * contrast / 255."""

    background: float = 0
    contrast: float = 1


class Stacker:
    """Makes a network's input in two halves: `gather` on the host, and `images` on the device."""

    def __init__(self, frames: Array, scaling: Scaling, hardware: Hardware) -> None:
        self._frames, self._scaling, self._hardware = frames, scaling, hardware
        self._buffers: dict[int, Tensor] = {}

    def gather(self, stacks: Ints) -> Tensor:
        """From (stacks, history) positions. Each call overwrites the last one of its size."""
        if len(stacks) not in self._buffers:
            shape, pinned = stacks.shape + self._frames.shape[1:], self._hardware.cuda
            self._buffers[len(stacks)] = torch.empty(shape, dtype=torch.uint8, pin_memory=pinned)
        gathered = self._buffers[len(stacks)]
        self._frames.take(stacks, axis=0, out=gathered.numpy(), mode="clip")  # Others copy twice.
        return gathered

    def images(self, gathered: Tensor, convolutions: Sequence[tuple[int, int]]) -> Tensor | Patches:
        """With their channels last, or as the patches that these kernels and strides read."""
        if not self._hardware.compiled:
            return self._scaled(gathered.permute(0, 2, 3, 1, 4).flatten(3)).permute(0, 3, 1, 2)
        tiles = gathered.numpy().view(f"V{gathered.shape[-1]}")[..., 0]
        stacks = np.moveaxis(tiles, 1, -1).copy().view(np.uint8)
        return distinct_patches(stacks, convolutions, self._scaled)

    def _scaled(self, pixels: Tensor) -> Tensor:
        background, contrast = self._scaling
        return ((pixels - float(background)) * (contrast / 255)).to(self._hardware.dtype)


def untiled_kernel(weights: Floats, side: int) -> Floats:
    """From (channels, history * pixels, tiles, tiles) to (channels, history, kernel, kernel)."""
    channels, _, tiles, _ = weights.shape
    parts = weights.reshape(channels, -1, side, side, tiles, tiles).transpose(0, 1, 4, 2, 5, 3)
    return parts.reshape(channels, -1, tiles * side, tiles * side)
