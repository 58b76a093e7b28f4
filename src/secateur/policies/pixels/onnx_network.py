"""An ONNX network over stacked grey frames, run by ONNX Runtime."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from secateur import threads
from secateur.arrays import Array, Floats
from secateur.errors import InputError
from secateur.policies.onnx_graph import session_for
from secateur.policies.onnx_reader import constants_of, load_model
from secateur.policies.pixels.duelling import GAME_KEY, PREPROCESSING_KEY, PixelPolicy
from secateur.policies.pixels.stacks import StackNetwork

_TYPES = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32, "tensor(double)": np.float64}


@dataclass(frozen=True)
class _Runtime:
    """A session cannot go to a worker, so one is made there."""

    model: bytes
    name: str

    @cached_property
    def session(self) -> Any:
        return session_for(self.model, self.name, threads.count())


def read(path: Path, white: int | None) -> StackNetwork:
    """`white` is the input that stands for a white pixel, 1 or 255, where the user states it."""
    model = load_model(path)
    return _network(model.SerializeToString(), str(path), white, _divides_by_255(model.graph))


def of_policy(policy: PixelPolicy, name: str = "the policy") -> StackNetwork:
    return _network(policy.to_onnx(), name, None, True)


def _network(model: bytes, path: str, white: int | None, divides_by_255: bool) -> StackNetwork:
    runtime = _Runtime(model, path)
    session = runtime.session
    first, *others = session.get_inputs()
    sizes = first.shape[1:]
    if others or first.type not in _TYPES or [type(size) for size in sizes] != [int] * 3:
        raise InputError(
            f"{path} must have one input of stacked grey frames, such as (batch, 4, 84, 84), but "
            f"has {', '.join(f'{each.type} {each.shape}' for each in session.get_inputs())}"
        )
    dtype, frames_last = _TYPES[first.type], sizes[2] < sizes[0]
    takes_bytes = dtype is np.uint8 or divides_by_255
    if takes_bytes and white == 1:
        raise InputError(f"{path} takes pixels from 0 to 255, so leave out --white 1")
    if white is None and not takes_bytes:
        raise InputError(
            f"{path} does not show how its pixels were scaled in training. Add --white 1 if they "
            "were divided by 255, or --white 255 if not."
        )
    if (output := session.get_outputs()[0]).type not in ("tensor(float)", "tensor(double)"):
        raise InputError(
            f"{path} gives {output.type} first, which looks like actions. Export the scores "
            "alone: the Q-values, or the logits."
        )
    source = first.name
    batch = first.shape[0] if isinstance(first.shape[0], int) else None

    def scores(stacks: Array) -> Floats:
        inputs = (np.moveaxis(stacks, 1, 3) if frames_last else stacks).astype(dtype)
        inputs = inputs / 255 if white == 1 else inputs
        size = batch or len(inputs)
        padded = np.resize(inputs, (-(-len(inputs) // size) * size, *sizes)) if batch else inputs
        feeds = ({source: part} for part in padded.reshape(-1, size, *sizes))
        parts = [runtime.session.run(None, feed)[0] for feed in feeds]
        return np.concatenate(parts)[: len(inputs)]

    shape = (sizes[2], *sizes[:2]) if frames_last else tuple(sizes)
    metadata = session.get_modelmeta().custom_metadata_map
    return StackNetwork(shape, scores, metadata.get(PREPROCESSING_KEY), metadata.get(GAME_KEY))


def _divides_by_255(graph: onnx.GraphProto) -> bool:
    constants = constants_of(graph)
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm", "MatMul"):
            break
        factor = {"Div": 255, "Mul": 1 / 255}.get(node.op_type)
        if factor and any(np.allclose(constants.get(name, 0), factor) for name in node.input):
            return True
    return False
