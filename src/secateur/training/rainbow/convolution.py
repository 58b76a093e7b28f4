"""A convolution over a table of rows, which skips zeros and repeated products.

Each part of a kernel is multiplied once with each row that it meets, however many patches have that
row there. Arrays are float32. `weights` is (parts * channels, outputs), and a strip is all outputs.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from secateur.arrays import Array, Floats, Ints
from secateur.kernels import inner, kernel
from secateur.training.rainbow.strips import (
    list_active,
    load,
    plus,
    plus_product,
    store,
    strips,
    summed,
    times,
    zeros,
)


class Windows(NamedTuple):
    """`chosen` is (parts, patches): the row of channels that each patch has at each part."""

    rows: Tensor
    chosen: Ints

    def convolve(self, weights: Tensor) -> Tensor:
        """A row for each patch. A 0 in `rows` gets no gradient, as its ReLU would pass none on."""
        product: Tensor = _Convolution.apply(*self, weights)  # type: ignore[no-untyped-call]
        return product


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, chosen: Ints, weights: Tensor) -> Tensor:
        x, width = rows.detach().numpy(), weights.shape[1]
        active, counts = np.empty(x.shape, np.uint16), np.empty(len(x), np.uint16)
        _find_active(x, active, counts)
        context.save_for_backward(rows, weights)
        context.inputs = inputs = x, active, counts, chosen
        out = torch.zeros(chosen.shape[1], width)
        views = (strips(each, width) for each in (weights, torch.empty(out.shape), out))
        _convolve(*inputs, _room(rows, chosen), *views)
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, Tensor]:
        (rows, weights), gradient = context.saved_tensors, gradients[0].contiguous()
        for_rows, for_weights = torch.zeros(rows.shape), torch.zeros(weights.shape)
        tensors = weights, torch.empty(gradient.shape), gradient, for_weights
        views = (strips(each, weights.shape[1]) for each in tensors)
        arrays: list[Any] = [*context.inputs, _room(rows, context.inputs[-1]), *views]
        _back(context.needs_input_grad[0], for_rows.numpy(), *arrays)
        return for_rows, None, for_weights


def _room(rows: Tensor, chosen: Ints) -> tuple[Ints, Ints]:
    return np.zeros(len(rows), np.uint32), np.zeros(chosen.shape[1], np.uint32)


@kernel
def _find_active(x: Floats, active: Ints, counts: Ints) -> None:
    for row in range(len(x)):
        counts[row] = list_active(x[row], active[row])


@inner
def _meet(chosen: Ints, slots: Ints, met: Ints) -> Any:
    """List the distinct rows in `met`, note the slot of each there, and give their count.
    What an earlier call left in the two does no harm."""
    count = np.uint64(0)
    for row in chosen:
        slot = np.uint64(slots[row])
        new = (slot >= count) | (met[slot] != row)
        slots[row], met[count] = count if new else slot, row
        count += np.uint64(new)
    return count


@kernel
def _convolve(
    x: Floats,
    active: Ints,
    counts: Ints,
    chosen: Ints,
    room: tuple[Ints, Ints],
    weights: Array,
    products: Array,
    out: Array,
) -> None:
    """`active` and `counts` list the channels of each row of `x` that are not 0."""
    slots, met = room
    for part in range(len(chosen)):
        own = weights[part * x.shape[1] :]
        for slot in range(_meet(chosen[part], slots, met)):
            row = met[slot]
            store(products, slot, plus_product(zeros(out), x[row], active[row, : counts[row]], own))
        for patch, row in enumerate(chosen[part]):
            store(out, patch, plus(load(out, patch), 1, load(products, slots[row])))


@kernel
def _back(
    onward: bool,
    for_x: Floats,
    x: Floats,
    active: Ints,
    counts: Ints,
    chosen: Ints,
    room: tuple[Ints, Ints],
    weights: Array,
    for_products: Array,
    gradient: Array,
    for_weights: Array,
) -> None:
    """Without `onward`, `for_x` is left as it is."""
    slots, met = room
    for part in range(len(chosen)):
        first, count = part * x.shape[1], _meet(chosen[part], slots, met)
        for slot in range(count):
            store(for_products, slot, zeros(gradient))
        for patch, row in enumerate(chosen[part]):
            total = plus(load(for_products, slots[row]), 1, load(gradient, patch))
            store(for_products, slots[row], total)
        for slot in range(count):
            row, total = met[slot], load(for_products, slot)
            for k in range(counts[row]):
                channel = active[row, k]
                at = first + channel
                store(for_weights, at, plus(load(for_weights, at), x[row, channel], total))
                if onward:
                    for_x[row, channel] += summed(times(load(weights, at), total))
