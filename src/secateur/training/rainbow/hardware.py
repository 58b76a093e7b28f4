"""Where to train, in which precision, and on how many cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch

from secateur.errors import InputError, require_one_of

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

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Our kernels share two cores by whole jobs, and torch then gets one thread in each."""
        before = torch.get_num_threads()
        torch.set_num_threads(1 if self.compiled else before)
        try:
            yield
        finally:
            torch.set_num_threads(before)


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
