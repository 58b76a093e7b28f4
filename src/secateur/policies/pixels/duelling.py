"""A trained Rainbow network without its noise, and its file. docs/agents.md gives the format.

It runs as an ONNX graph, so it needs no torch. Its scores are expected returns.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from secateur import limits
from secateur.arrays import Array, Floats
from secateur.errors import InputError
from secateur.policies.binding import require_version
from secateur.policies.native import PIXELS_HEADER
from secateur.policies.onnx_reader import PROVENANCE_KEY, load_model

FORMAT_VERSION = 1
PREPROCESSING_KEY, GAME_KEY = "secateur.preprocessing", "secateur.game"


class Affine(NamedTuple):
    weight: Floats
    bias: Floats


class DuellingWeights(NamedTuple):
    """`layers` are a convolution for each stride, two for the value, and two for the advantages.
    `shape` is that of a stack of frames, and `support` the return that each atom stands for."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    layers: tuple[Affine, ...]
    support: Floats


@dataclass(frozen=True, eq=False)
class PixelPolicy:
    weights: DuellingWeights = field(repr=False)
    game: str
    preprocessing: str
    provenance: Mapping[str, Any]

    def describe(self) -> dict[str, Any]:
        layers = ["x".join(map(str, layer.weight.shape)) for layer in self.weights.layers]
        facts = {"game": self.game, "preprocessing": self.preprocessing, "layers": layers}
        return facts | dict(self.provenance)

    def to_safetensors(self) -> bytes:
        shape, strides, layers, support = self.weights
        tensors = {"support": support}
        for number, layer in enumerate(layers, 1):
            tensors |= {f"layer{number}.{key}": part for key, part in layer._asdict().items()}
        header = {"format_version": FORMAT_VERSION, "shape": shape, "strides": strides}
        header |= {key: part for key, part in vars(self).items() if key != "weights"}
        tensors = {name: np.ascontiguousarray(part) for name, part in tensors.items()}
        return save(tensors, {PIXELS_HEADER: json.dumps(header)})

    def to_onnx(self) -> bytes:
        shape, strides, layers, support = self.weights
        nodes: list[onnx.NodeProto] = []
        constants: list[onnx.TensorProto] = []

        def add(op: str, *inputs: str | Array, **attributes: Any) -> str:
            names = []
            for each in inputs:
                if not isinstance(each, str):
                    constants.append(numpy_helper.from_array(each, f"constant{len(constants)}"))
                names.append(each if isinstance(each, str) else constants[-1].name)
            nodes.append(helper.make_node(op, names, [f"value{len(nodes)}"], **attributes))
            return str(nodes[-1].output[0])

        def stream(x: str, inner: Affine, outer: Affine) -> str:
            x = add("Gemm", add("Relu", add("Gemm", x, *inner, transB=1)), *outer, transB=1)
            return add("Reshape", x, np.array([0, -1, len(support)]))

        x = add("Div", add("Cast", "frames", to=onnx.TensorProto.FLOAT), np.array(255, np.float32))
        for layer, stride in zip(layers, strides, strict=False):
            x = add("Relu", add("Conv", x, *layer, strides=[stride, stride]))
        x = add("Flatten", x)
        value, advantages = stream(x, *layers[-4:-2]), stream(x, *layers[-2:])
        centred = add("Sub", advantages, add("ReduceMean", advantages, axes=[1]))
        add("MatMul", add("Softmax", add("Add", value, centred), axis=2), support)
        nodes[-1].output[0], actions = "scores", len(layers[-1].bias) // len(support)
        frames = helper.make_tensor_value_info("frames", onnx.TensorProto.UINT8, ["batch", *shape])
        scores = helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, ["batch", actions])
        graph = helper.make_graph(nodes, "rainbow", [frames], [scores], constants)
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
        metadata = {PREPROCESSING_KEY: self.preprocessing, GAME_KEY: self.game}
        helper.set_model_props(model, metadata | {PROVENANCE_KEY: json.dumps(self.provenance)})
        return bytes(model.SerializeToString())


def origin_of(path: Path) -> tuple[str | None, Mapping[str, Any]]:
    """The game and the provenance, from either format."""
    if path.suffix.lower() != ".onnx":
        policy = read(path, str(path))
        return policy.game, policy.provenance
    metadata = {entry.key: entry.value for entry in load_model(path).metadata_props}
    return metadata.get(GAME_KEY), json.loads(metadata.get(PROVENANCE_KEY, "{}"))


def is_pixel_policy(path: Path) -> bool:
    try:
        with safe_open(path, framework="numpy") as file:
            return PIXELS_HEADER in (file.metadata() or {})
    except (SafetensorError, OSError):
        return False


def read(source: Path, path: str) -> PixelPolicy:
    """`path` is what the user calls the file."""
    limits.UNPACKED_SIZE.require(source.stat().st_size, f"{path} has {{}}")
    try:
        with safe_open(source, framework="numpy") as file:
            if PIXELS_HEADER not in (metadata := file.metadata() or {}):
                raise InputError(
                    f"{path} is not a pixel agent from train --algo rainbow. Wrap other weights "
                    "as one, and give that as package.module:factory."
                )
            header = json.loads(metadata[PIXELS_HEADER])
            require_version(header["format_version"], FORMAT_VERSION, path)
            layers = tuple(
                Affine._make(file.get_tensor(f"layer{number}.{key}") for key in Affine._fields)
                for number in range(1, len(header["strides"]) + 5)
            )
            sizes = tuple(header["shape"]), tuple(header["strides"])
            weights = DuellingWeights(*sizes, layers, file.get_tensor("support"))
        return PixelPolicy(weights, header["game"], header["preprocessing"], header["provenance"])
    except InputError:
        raise
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not a policy file: {error}") from None
