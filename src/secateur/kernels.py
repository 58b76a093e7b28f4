"""How hot loops are compiled.

A kernel is compiled by numba on first use and cached on disk. It allocates nothing: its caller
owns every array, so numba need not count references inside the loops.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic, overload, register_jitable

from secateur.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_LINE = 64  # Bytes.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Notice(event.Listener):  # type: ignore[misc]
    """Tells a user at a terminal why the first run is slow."""

    told = False

    def on_start(self, started: event.Event) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("secateur.")
        if ours and not self.told and sys.stderr is not None and sys.stderr.isatty():
            print("Compiling for this machine. Later runs start sooner.", file=sys.stderr)
            self.told = True

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def summing_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be taken in any order, so that they can be vectorised."""
    compiler = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, **_OPTIONS)
    return cast(Function, compiler(function))


def inner(function: Function) -> Function:
    """Let kernels call a function. Called from Python, it stays plain Python."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """As `inner`, for a function too long to be copied into each of its callers."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def prefetch(array: Array, position: Any) -> None:
    """In a kernel, have the processor begin to load an item of a contiguous array, by its flat
    position. A position past the end does no harm."""


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        hints = [cgutils.int32_t(each) for each in (0, 2, 1)]  # To read, soon, and as data.
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *hints)])
        load = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(load, [address, *hints])

    return numba.void(array, numba.uint64), generate


overload(prefetch, jit_options={"forceinline": True, **_OPTIONS})(
    lambda array, position: lambda array, position: _prefetch(array, position)
)


def interpreted(function: Function) -> Function:
    """A kernel as plain Python, which also takes arrays of fractions."""
    return cast(Function, getattr(function, "py_func", function))
