"""Short runs of float32 that a kernel holds in the processor's registers.

A loop over plain numbers keeps its sums in memory, which is several times slower. The functions
after `strips` are for kernels alone. They count strips from the start, unchecked.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

from llvmlite import ir
from numba import float32, types, void
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from torch import Tensor

from secateur.arrays import Floats

_FUSED = ("contract",)


class Strips(NamedTuple):
    """`lanes` is as long as a strip, so kernels are compiled for each width.

    A wide dtype would not do. numba is slow to recognise strings, and it names a record by a count
    that differs between processes, so that the cached kernels of two widths could share a name.
    """

    numbers: Floats
    lanes: tuple[None, ...]


def strips(matrix: Tensor, width: int) -> Strips:
    """A view of a contiguous float32 tensor."""
    return Strips(matrix.detach().numpy().reshape(-1, width, copy=False), (None,) * width)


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


def _held_by(held: Any) -> _Strip:
    return _Strip(len(held[1]))


def _address(context: Any, builder: Any, held: Any, arguments: Any) -> Any:
    numbers = context.make_array(held[0])(context, builder, builder.extract_value(arguments[0], 0))
    offset = builder.mul(arguments[1], arguments[1].type(len(held[1])))
    pointer = context.get_value_type(_held_by(held)).as_pointer()
    return builder.bitcast(builder.gep(numbers.data, [offset]), pointer)


@_operation
def load(_: Any, held: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, held, arguments), align=4)

    return _held_by(held)(held, types.int64), generate


@_operation
def store(_: Any, held: Any, position: Any, strip: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, held, arguments), align=4)

    return void(held, types.int64, _held_by(held)), generate


@_operation
def zeros(_: Any, held: Any) -> Any:
    """One strip, as wide as those held."""
    return _held_by(held)(held), lambda context, *_: context.get_constant_null(_held_by(held))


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
