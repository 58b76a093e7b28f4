"""Short runs of float32 that a kernel holds in the processor's registers.

A loop over plain numbers keeps its sums in memory, which is several times slower. The functions
after `strips` are for kernels alone. They count strips from the start of an array, unchecked.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import float32, types, void
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from torch import Tensor

from secateur.arrays import Array, Floats, Ints
from secateur.kernels import inner

_FUSED = ("contract",)


def strips(matrix: Tensor, width: int) -> Array:
    """A view of a contiguous float32 tensor. Kernels are compiled for each width.

    Its items are strings of bytes. numba names a record by a count that differs between processes,
    so with records the cached kernels of two widths could share a name.
    """
    return matrix.detach().view(-1).numpy().view(f"S{4 * width}")


class _Strip(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__(f"strip{width}")
        self.width = width


register_model(_Strip)(
    lambda manager, kind: models.PrimitiveModel(
        manager, kind, ir.VectorType(ir.FloatType(), kind.width)
    )
)


def _operation(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function takes numba's types, and gives a signature and what writes the code."""
    return cast(Callable[..., Any], intrinsic(function))


def _held_by(array: Any) -> _Strip:
    return _Strip(array.dtype.count // 4)


def _address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    data = context.make_array(array)(context, builder, arguments[0]).data
    pointer = context.get_value_type(_held_by(array)).as_pointer()
    return builder.bitcast(builder.gep(data, [arguments[1]]), pointer)


@_operation
def load(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments), align=4)

    return _held_by(array)(array, types.int64), generate


@_operation
def store(_: Any, array: Any, position: Any, strip: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, arguments), align=4)

    return void(array, types.int64, _held_by(array)), generate


@_operation
def zeros(_: Any, array: Any) -> Any:
    """One strip, as wide as the array's."""
    return _held_by(array)(array), lambda context, *_: context.get_constant_null(_held_by(array))


@_operation
def plus(_: Any, strip: Any, factor: Any, other: Any) -> Any:
    """`strip + factor * other`"""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        one = builder.insert_element(arguments[0].type(None), arguments[1], cgutils.int32_t(0))
        factors = builder.shuffle_vector(
            one, one, ir.VectorType(cgutils.int32_t, strip.width)(None)
        )
        term = builder.fmul(factors, arguments[2], flags=_FUSED)
        return builder.fadd(arguments[0], term, flags=_FUSED)

    return strip(strip, float32, strip), generate


@_operation
def times(_: Any, strip: Any, other: Any) -> Any:
    return strip(strip, strip), lambda _, builder, __, both: builder.fmul(*both, flags=_FUSED)


@_operation
def summed(_: Any, strip: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        terms = [ir.FloatType()(-0.0), *arguments]
        kind = ir.FunctionType(ir.FloatType(), [each.type for each in terms])
        name = f"llvm.vector.reduce.fadd.v{strip.width}f32"
        total = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(total, terms, fastmath=(*_FUSED, "reassoc"))

    return float32(strip), generate


@inner
def list_active(x: Floats, active: Ints) -> Any:
    """List the places where `x` is not 0, and give their count."""
    count = np.uint64(0)
    for k in range(len(x)):
        active[count] = k
        count += np.uint64(x[k] != 0)
    return np.int64(count)


@inner
def plus_product(strip: Any, x: Floats, active: Ints, weights: Array) -> Any:
    """`strip + x[active] @ weights[active]`"""
    for k in range(len(active)):
        strip = plus(strip, x[active[k]], load(weights, active[k]))
    return strip
