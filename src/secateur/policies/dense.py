"""The arithmetic of a dense layer.

A search asks about a few states at a time, and BLAS copies the whole matrix before each product.
So small batches have a kernel of their own, which reads the weights where they lie.
"""

from typing import Any

import numpy as np

from secateur.arrays import Floats
from secateur.kernels import inner, kernel, summing_kernel

_SMALL_BATCH = 32


def dense(inputs: Floats, weights: Floats, bias: Floats, floor: float) -> Floats:
    """`max(inputs @ weights.T + bias, floor)`, in the precision of the inputs. NaN stays NaN."""
    if len(inputs) > _SMALL_BATCH:
        outputs = inputs @ weights.astype(inputs.dtype, copy=False).T
    else:
        outputs = np.empty((len(inputs), len(weights)), inputs.dtype)
        _multiply(np.ascontiguousarray(inputs), weights, outputs)
    _finish(outputs, bias.astype(inputs.dtype, copy=False), inputs.dtype.type(floor))
    return outputs


@summing_kernel
def _multiply(x: Floats, w: Floats, out: Floats) -> None:
    """out = x @ w.T, by two rows of x and four of w, whose sums fit in AVX2's 16 registers.

    A block at an edge repeats its last row.
    """
    for j0 in range(0, len(w), 4):
        j1, j2, j3 = min(j0 + 1, len(w) - 1), min(j0 + 2, len(w) - 1), min(j0 + 3, len(w) - 1)
        for i0 in range(0, len(x), 2):
            i1, zero = min(i0 + 1, len(x) - 1), out.dtype.type(0)
            a = b = (zero, zero, zero, zero)
            for k in range(w.shape[1]):
                column = (w[j0, k], w[j1, k], w[j2, k], w[j3, k])
                a, b = _add_scaled(a, x[i0, k], column), _add_scaled(b, x[i1, k], column)
            for i, sums in ((i0, a), (i1, b)):
                out[i, j0], out[i, j1], out[i, j2], out[i, j3] = sums


@inner
def _add_scaled(sums: Any, x: Any, w: Any) -> Any:
    return sums[0] + x * w[0], sums[1] + x * w[1], sums[2] + x * w[2], sums[3] + x * w[3]


@kernel
def _finish(outputs: Floats, bias: Floats, floor: Any) -> None:
    for row in range(len(outputs)):
        for unit in range(len(bias)):
            total = outputs[row, unit] + bias[unit]
            outputs[row, unit] = floor if total < floor else total
