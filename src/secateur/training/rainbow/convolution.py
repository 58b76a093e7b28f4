"""A convolution over a table of rows, which skips zeros and repeated products.

Each part of a kernel is multiplied once with each row that it meets, however many patches have that
row there. Arrays are float32. `weights` is (parts * channels, outputs), and a strip is all outputs.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from secateur.arrays import Floats, Ints
from secateur.kernels import inner, kernel
from secateur.training.rainbow.nonzeros import Nonzeros, keep, plus_product, room_for
from secateur.training.rainbow.strips import Strips, load, plus, store, strips, summed, times, zeros


class Windows(NamedTuple):
    """`chosen` is (parts, patches): the row of channels that each patch has at each part."""

    rows: Tensor
    chosen: Ints

    def convolve(self, weights: Tensor, bias: Tensor) -> Tensor:
        """A row for each patch. A 0 in `rows` gets no gradient, as its ReLU would pass none on."""
        out: Tensor = _Convolution.apply(*self, weights, bias)  # type: ignore[no-untyped-call]
        return out


class _Met(NamedTuple):
    """The distinct `rows` that one part has met, the slot of each among them, and a strip for each
    slot. What an earlier part left here does no harm."""

    rows: Ints
    slots: Ints
    kept: Strips


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, chosen: Ints, weights: Tensor, bias: Tensor) -> Tensor:
        x, out = room_for(*rows.shape), bias.expand(chosen.shape[1], -1).clone()
        patches, width = out.shape
        kept = strips(torch.empty_like(out), width)
        met = _Met(np.zeros(patches, np.uint32), np.zeros(len(rows), np.uint32), kept)
        context.save_for_backward(rows, weights)
        context.inputs = inputs = x, chosen, met, strips(weights, width)
        _convolve(rows.detach().numpy(), *inputs, strips(out, width))
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        for_rows, for_weights = map(torch.zeros_like, context.saved_tensors)
        gradient = gradients[0].contiguous()
        views = (strips(each, gradient.shape[1]) for each in (gradient, for_weights))
        arrays: list[Any] = [for_rows.numpy(), *context.inputs, *views]
        _back(context.needs_input_grad[0], *arrays)
        return for_rows, None, for_weights, gradient.sum(0, keepdim=True)


@inner
def _is_new(row: int, met: _Met, count: int) -> bool:
    """If it is not among the `count` rows met so far, it takes the next slot."""
    slot = met.slots[row]
    if (slot < count) & (met.rows[slot] == row):
        return False
    met.slots[row], met.rows[count] = count, row
    return True


@kernel
def _convolve(
    rows: Floats, x: Nonzeros, chosen: Ints, met: _Met, weights: Strips, out: Strips
) -> None:
    """Fill `x` from `rows`, and add the products to `out`."""
    for row in range(len(rows)):
        keep(rows[row], x, row)
    for part in range(len(chosen)):
        first, count = part * rows.shape[1], 0
        for patch, row in enumerate(chosen[part]):
            if _is_new(row, met, count):
                store(met.kept, count, plus_product(zeros(out), x, row, weights, first))
                count += 1
            store(out, patch, plus(load(out, patch), 1, load(met.kept, met.slots[row])))


@kernel
def _back(
    onward: bool,
    for_x: Floats,
    x: Nonzeros,
    chosen: Ints,
    met: _Met,
    weights: Strips,
    gradient: Strips,
    for_weights: Strips,
) -> None:
    """Without `onward`, `for_x` is left as it is."""
    for part in range(len(chosen)):
        first, count = part * for_x.shape[1], 0
        for patch, row in enumerate(chosen[part]):
            total = load(gradient, patch)
            if _is_new(row, met, count):
                count += 1
            else:
                total = plus(total, 1, load(met.kept, met.slots[row]))
            store(met.kept, met.slots[row], total)
        for slot in range(count):
            row, total = met.rows[slot], load(met.kept, slot)
            for k in range(x.counts[row]):
                channel = x.places[row, k]
                at = first + channel
                store(for_weights, at, plus(load(for_weights, at), x.values[row, k], total))
                if onward:
                    for_x[row, channel] += summed(times(load(weights, at), total))
