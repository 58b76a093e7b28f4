"""Frames cut into square tiles, as wide as the first convolution's stride.

Over tiles, that convolution has a stride of 1 and many channels, which processors run much faster.
A tiled frame is (down, across, pixels), and a stack of them (down, across, history * pixels).
"""

from typing import NamedTuple

import numpy as np
import torch

from secateur.arrays import Array, Floats, Ints
from secateur.kernels import kernel
from secateur.training.rainbow.bits import bits_of, to_bits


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
    """Makes a network's input in two halves: `gather` on the host, and `images` on the device.

    A CPU does it all in the first, in one pass. Another device is sent bytes, and does the rest.
    """

    def __init__(self, frames: Array, scaling: Scaling, dtype: torch.dtype, device: str) -> None:
        self._frames, self._dtype, self._device = frames, dtype, device
        self._scaling = np.float32(scaling.background), np.float32(scaling.contrast / 255)
        self._buffers: dict[int, torch.Tensor] = {}

    def gather(self, stacks: Ints) -> torch.Tensor:
        """From (stacks, history) positions. Each call overwrites the last one of its size."""
        (count, history), (_, down, across, pixels) = stacks.shape, self._frames.shape
        if count not in self._buffers:
            shape = (count, down, across, history * pixels)
            dtype = self._dtype if self._device == "cpu" else torch.uint8
            pinned = self._device.startswith("cuda")
            self._buffers[count] = torch.empty(shape, dtype=dtype, pin_memory=pinned)
        gathered, frames = self._buffers[count], self._frames.reshape(len(self._frames), -1)
        if gathered.dtype == torch.uint8:
            room = gathered.numpy().reshape(count, history, -1)
            frames.take(stacks, axis=0, out=room, mode="clip")  # Other modes copy twice.
            return gathered.view(count, history, down, across, pixels)
        bits = bits_of(gathered).reshape(count, -1)
        _interleave(frames, stacks, (0,) * pixels, *self._scaling, bits)
        return gathered

    def images(self, gathered: torch.Tensor) -> torch.Tensor:
        """With their channels last."""
        if gathered.dtype == torch.uint8:
            background, factor = map(float, self._scaling)
            pixels = gathered.permute(0, 2, 3, 1, 4).flatten(3)
            gathered = ((pixels - background) * factor).to(self._dtype)
        return gathered.permute(0, 3, 1, 2)


def untiled_kernel(weights: Floats, side: int) -> Floats:
    """From (channels, history * pixels, tiles, tiles) to (channels, history, kernel, kernel)."""
    channels, _, tiles, _ = weights.shape
    parts = weights.reshape(channels, -1, side, side, tiles, tiles).transpose(0, 1, 4, 2, 5, 3)
    return parts.reshape(channels, -1, tiles * side, tiles * side)


@kernel
def _interleave(
    frames: Array,
    stacks: Ints,
    tile: tuple[int, ...],
    background: np.float32,
    factor: np.float32,
    images: Ints,
) -> None:
    """Only the length of `tile` counts. As part of its type, that is known to the compiler."""
    pixels, history = len(tile), stacks.shape[1]
    for stack in range(len(stacks)):
        image = images[stack]
        for age in range(history):
            frame = frames[stacks[stack, age]]
            for number in range(len(frame) // pixels):
                source, target = number * pixels, (number * history + age) * pixels
                for k in range(pixels):
                    value = (np.float32(frame[np.uint64(source + k)]) - background) * factor
                    image[np.uint64(target + k)] = to_bits(value, images.itemsize)
