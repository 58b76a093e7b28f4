"""Where to train, in which precision, and on how many cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from secateur.errors import InputError, require_one_of
from secateur.kernels import CACHE_LINE

PRECISIONS = ("auto", "float32", "bfloat16")


class Hardware(NamedTuple):
    """`compiled` says that our kernels do the heavy work. They need float32 on a CPU."""

    device: str
    dtype: torch.dtype
    compiled: bool

    @classmethod
    def of(cls, device: str, precision: str) -> "Hardware":
        compiled = torch.device(device).type == "cpu" and precision == "float32"
        return cls(device, getattr(torch, precision), compiled)

    @property
    def cuda(self) -> bool:
        return torch.device(self.device).type == "cuda"

    def matrices(self, *shape: int) -> Tensor:
        """Of zeros. For our kernels a matrix lies in memory column by column, so that an input's
        weights are together."""
        if self.compiled:
            return large_array(*shape[:-2], shape[-1], shape[-2]).zero_().mT
        return torch.zeros(shape, dtype=self.dtype, device=self.device)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Our kernels share two cores by whole jobs, and torch then gets one thread in each."""
        before = torch.get_num_threads()
        torch.set_num_threads(1 if self.compiled else before)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def large_array(*shape: int) -> Tensor:
    """Of float32, and not filled in. Unlike torch, numpy asks Linux for huge pages, through which
    kernels stream faster."""
    room = np.empty(prod(shape) + CACHE_LINE, np.float32)
    aligned = room[-room.ctypes.data % CACHE_LINE // room.itemsize :]
    return torch.from_numpy(aligned[: prod(shape)].reshape(shape))


def choose_device(name: str) -> str:
    """`auto` is a GPU where there is one."""
    if name == "auto":
        found = torch.accelerator.current_accelerator(check_available=True)
        return found.type if found else "cpu"
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"cannot train on --device {name}: {reason}") from None
    return name


def choose_precision(name: str, device: str) -> str:
    """`auto` is bfloat16 on a GPU that multiplies it, as emulating it is slow."""
    require_one_of("precision", name, PRECISIONS)
    if name != "auto":
        return name
    native = device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
    return "bfloat16" if native else "float32"
