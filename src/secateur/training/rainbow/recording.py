"""A step of work on the device, from tensors on the host to a result on the host.

A GPU runs Rainbow's kernels faster than Python can launch them, so there the step is recorded once,
as a CUDA graph, and played from then on. It must therefore take tensors of fixed shapes, and change
its state only in place.
"""

from collections.abc import Callable
from itertools import count

import torch
from torch import Tensor

_REHEARSALS = 3  # Libraries set themselves up in their first calls, which cannot be recorded.


def on_device(step: Callable[..., Tensor], device: str) -> Callable[..., Tensor]:
    if torch.device(device).type == "cuda":
        return _Recording(step, device)
    return lambda *given: step(*(each.to(device) for each in given)).cpu()


class _Recording:
    def __init__(self, step: Callable[..., Tensor], device: str) -> None:
        self._step, self._device, self._calls = step, device, count()
        self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self, *given: Tensor) -> Tensor:
        call = next(self._calls)
        self._stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(self._stream):
            if call == 0:
                self._inputs = [torch.empty_like(each, device=self._device) for each in given]
            for kept, each in zip(self._inputs, given, strict=True):
                kept.copy_(each, non_blocking=True)
            if call < _REHEARSALS:
                return self._step(*self._inputs).cpu()
            if call == _REHEARSALS:
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._output = self._step(*self._inputs)
            self._graph.replay()
            return self._output.cpu()
