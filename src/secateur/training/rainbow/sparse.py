"""A wide layer that skips the zeros which a ReLU leaves in its input.

Arrays are float32. `x` is (samples, inputs), and `weights` is (inputs, units).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import float32, void
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from secateur import threads
from secateur.arrays import Floats, Ints
from secateur.kernels import kernel, prefetch, summing_kernel

STRIP = 64  # The sums of that many units fit in the registers.
_BLOCK = 16  # The weights of that many inputs fit in the nearest cache.
_LINE = 16  # Numbers in a line of the cache.


class _Product(torch.autograd.Function):
    """`x @ weights`, for whole strips of units. A 0 in `x` gets no gradient, as its ReLU would
    pass none on."""

    @staticmethod
    def forward(context: Any, x: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(x, weights)
        out = torch.zeros(len(x), weights.shape[1])
        room = np.empty((len(x), _BLOCK), np.int64), np.empty(len(x), np.int64)
        _multiply(x.detach().numpy(), weights.detach().numpy(), out.numpy(), *room)
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        x, weights = context.saved_tensors
        found = torch.zeros(x.shape), torch.empty(weights.shape)
        tensors = x, weights, gradients[0].contiguous(), *found
        arrays = [each.detach().numpy() for each in tensors]

        def back(start: int, stop: int) -> None:
            _back(np.empty(len(x), np.int64), start, stop, *arrays)

        finish = threads.begin(lambda: back(0, len(weights) // 2))
        back(len(weights) // 2, len(weights))
        finish()
        return found


sparse_product: Callable[[Tensor, Tensor], Tensor] = _Product.apply


@kernel
def _multiply(x: Floats, weights: Floats, out: Floats, active: Ints, counts: Ints) -> None:
    """`active` lists, for each sample, the inputs of one block that are not 0."""
    units = weights.shape[1]
    lines = -(-_BLOCK * STRIP // (_LINE * len(x)))
    for first in range(0, len(weights), _BLOCK):
        end = min(first + _BLOCK, len(weights))
        for sample in range(len(x)):
            count = np.uint64(0)
            for k in range(first, end):
                active[sample, count] = k
                count += np.uint64(x[sample, np.uint64(k)] != 0)
            counts[sample] = count
        coming = end * units
        for sample in range(len(x)):
            needed = active[sample, : counts[sample]]
            for unit in range(0, units, STRIP):
                # The next block's weights come from memory meanwhile.
                for _ in range(lines):
                    prefetch(weights, np.uint64(coming))
                    coming += _LINE
                _add_strip(x[sample], needed, weights, unit, out[sample])


@intrinsic  # type: ignore[untyped-decorator]
def _add_strip(_: Any, x: Any, needed: Any, weights: Any, unit: Any, out: Any) -> Any:
    """`out += x[needed] @ weights[needed]`, for the strip that starts at a unit. As a plain loop,
    it would keep its sums in memory."""
    if any(each.layout != "C" or each.dtype != float32 for each in (x, weights, out)):
        raise TypeError("strips need float32 arrays whose rows are contiguous")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x, needed, weights, out = (
            context.make_array(signature.args[k])(context, builder, arguments[k])
            for k in (0, 1, 2, 4)
        )
        vector, units = (
            ir.VectorType(ir.FloatType(), STRIP),
            builder.extract_value(weights.shape, 1),
        )

        def strip(row: Any) -> Any:
            return builder.bitcast(builder.gep(row, [arguments[3]]), vector.as_pointer())

        sums = cgutils.alloca_once_value(builder, builder.load(strip(out.data), align=4))
        with cgutils.for_range(builder, needed.nitems) as loop:
            k = builder.load(builder.gep(needed.data, [loop.index]))
            factor = builder.load(builder.gep(x.data, [k]))
            one = builder.insert_element(vector(None), factor, cgutils.int32_t(0))
            factors = builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, STRIP)(None))
            row = builder.load(strip(builder.gep(weights.data, [builder.mul(k, units)])), align=4)
            term = builder.fmul(factors, row, flags=["contract"])
            builder.store(builder.fadd(builder.load(sums), term, flags=["contract"]), sums)
        builder.store(builder.load(sums), strip(out.data), align=4)

    return void(x, needed, weights, unit, out), generate


@summing_kernel
def _back(
    active: Ints,
    start: int,
    stop: int,
    x: Floats,
    weights: Floats,
    gradient: Floats,
    for_x: Floats,
    for_weights: Floats,
) -> None:
    """Both gradients of the inputs from `start` to `stop`, by two `active` samples at a time."""
    for k in range(start, stop):
        count, row, sums = 0, weights[k], for_weights[k]
        for sample in range(len(x)):
            active[np.uint64(count)] = sample
            count += x[sample, np.uint64(k)] != 0
        for unit in range(len(row)):
            sums[unit] = 0
        for pair in range(0, count, 2):
            a, b = active[pair], active[min(pair + 1, count - 1)]
            x_a, x_b = x[a, k], x[b, k] if b != a else np.float32(0)
            from_a, from_b = gradient[a], gradient[b]
            for_a = for_b = np.float32(0)
            for unit in range(len(row)):
                one, other, weight = from_a[unit], from_b[unit], row[unit]
                for_a += weight * one
                for_b += weight * other
                sums[unit] += x_a * one + x_b * other
            for_x[a, k], for_x[b, k] = for_a, for_b
