"""A wide layer that skips the zeros which a ReLU leaves in its input. All arrays are float32."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import void
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from secateur.arrays import Floats, Ints
from secateur.kernels import kernel, summing_kernel

STRIP = 64  # That many sums fit in the registers.
_DEPTH = 96  # That many strips fit in a core's nearest cache.


class _Product(torch.autograd.Function):
    """`x @ weights`. Where `x` is 0 it gets no gradient, as its ReLU would pass none on."""

    @staticmethod
    def forward(context: Any, x: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(x, weights)
        return _product(x.detach().numpy(), weights.detach().numpy())

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        x, weights = (each.detach().numpy() for each in context.saved_tensors)
        gradient, columns = gradients[0].contiguous().numpy(), x.T.copy()
        for_x = torch.zeros(x.shape)
        _dots(columns, weights, gradient, for_x.numpy())
        return for_x, _product(columns, gradient)


sparse_product: Callable[[Tensor, Tensor], Tensor] = _Product.apply


def _product(sparse: Floats, dense: Floats) -> Tensor:
    """The width of `dense` is a multiple of STRIP."""
    out = torch.zeros(len(sparse), dense.shape[1])
    lists = np.empty((len(sparse), _DEPTH + 1), np.int32)
    strips = torch.empty(dense.shape[1] // STRIP, _DEPTH, STRIP)
    _multiply(sparse, dense, lists, strips.numpy(), out.numpy())
    return out


@kernel
def _multiply(sparse: Floats, dense: Floats, lists: Ints, strips: Floats, out: Floats) -> None:
    """Takes `_DEPTH` rows of `dense` at a time. A row of `lists` has those of them that a row of
    `sparse` needs, and last their count."""
    for first in range(0, len(dense), _DEPTH):
        depth = min(_DEPTH, len(dense) - first)
        for row in range(len(sparse)):
            count, factors = 0, sparse[row, first:]
            for k in range(depth):
                lists[row, np.uint64(count)] = k
                count += factors[k] != 0
            lists[row, _DEPTH] = count
        for k in range(depth):
            for strip in range(len(strips)):
                source, target = dense[first + k, strip * STRIP :], strips[strip, k]
                for column in range(STRIP):
                    target[column] = source[column]
        for strip in range(len(strips)):
            for row in range(len(sparse)):
                needed = lists[row, : lists[row, _DEPTH]]
                _add_strips(strips[strip], needed, sparse[row, first:], out[row, strip * STRIP :])


@intrinsic  # type: ignore[untyped-decorator]
def _add_strips(_: Any, strips: Any, needed: Any, factors: Any, out: Any) -> Any:
    """`out[:STRIP] += factors[needed] @ strips[needed]`. numba would keep the sums in memory."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        strips, needed, factors, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        vector, fused = ir.VectorType(ir.FloatType(), STRIP), ["contract"]
        rows, target = (builder.bitcast(each.data, vector.as_pointer()) for each in (strips, out))
        sums = cgutils.alloca_once_value(builder, builder.load(target, align=4))
        zeros = ir.Constant(ir.VectorType(cgutils.int32_t, STRIP), None)
        with cgutils.for_range(builder, needed.nitems) as loop:
            k = builder.load(builder.gep(needed.data, [loop.index]))
            factor = builder.load(builder.gep(factors.data, [k]))
            first = builder.insert_element(vector(None), factor, cgutils.int32_t(0))
            row = builder.load(builder.gep(rows, [k]), align=4)
            term = builder.fmul(builder.shuffle_vector(first, first, zeros), row, flags=fused)
            builder.store(builder.fadd(builder.load(sums), term, flags=fused), sums)
        builder.store(builder.load(sums), target, align=4)

    return void(strips, needed, factors, out), generate


@summing_kernel
def _dots(columns: Floats, weights: Floats, gradient: Floats, out: Floats) -> None:
    """`gradient @ weights.T`, where the transposed input, `columns`, is not 0."""
    for k in range(len(weights)):
        for sample in range(len(gradient)):
            if columns[k, sample] != 0:
                total = np.float32(0)
                for unit in range(weights.shape[1]):
                    total += weights[k, unit] * gradient[sample, unit]
                out[sample, k] = total
