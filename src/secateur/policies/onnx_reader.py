"""A multilayer perceptron from an ONNX graph.

The graph must be one chain from its input to its first output. A softmax or an arg max at the end
is dropped, as it cannot change which action is best. Any other graph goes to `onnx_graph`.
"""

import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from onnx.shape_inference import InferenceError

from secateur import limits
from secateur.arrays import Array, Floats
from secateur.errors import InputError, Source
from secateur.extras import require_extra
from secateur.files import read_bytes
from secateur.policies.binding import Binding
from secateur.policies.network import DEFAULT_ALPHA, Layer, checked_network
from secateur.policies.onnx_graph import graph_of
from secateur.policies.onnx_sizes import require_within_limit
from secateur.policies.policy import Policy

BINDING_KEY, PROVENANCE_KEY = "secateur.binding", "secateur.provenance"
SCORES_KEY = "secateur.scores"

ACTIVATIONS = {"LeakyRelu": "leaky_relu"} | {
    op: op.lower() for op in ("Relu", "Tanh", "Sigmoid", "Elu", "Selu", "Softplus", "Gelu")
}
_RANKINGS = {"Softmax", "LogSoftmax", "ArgMax"}
_RESHAPES = {"Identity", "Dropout", "Flatten", "Reshape", "Squeeze", "Unsqueeze"}
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
_SELU_DEFAULTS = {"alpha": 1.6732632, "gamma": 1.050701}


class _Step(NamedTuple):
    """A node on the chain. An operand is None where the chain's own value goes."""

    op: str
    operands: list[Array | None]
    attributes: dict[str, Any]


class _NotAPerceptronError(Exception):
    """The argument says what stands in the way."""


def load_model(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(read_bytes(path, limits.UNPACKED_SIZE))
        if not (model.graph.output and model.graph.input):
            raise ValueError("it has no graph")
        require_within_limit(model, path)
        onnx.load_external_data_for_model(model, str(path.absolute().parent))
    except InputError:
        raise
    except (DecodeError, ValueError, onnx.checker.ValidationError, InferenceError) as error:
        raise InputError(f"{path} is damaged, or is not an ONNX file: {error}") from None
    return model


def read(path: Path) -> Policy:
    model = load_model(path)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    try:
        provenance = dict(json.loads(metadata.get(PROVENANCE_KEY, "{}")))
        try:
            layers = _layers(_chain(model.graph), _is_batched(model.graph))
            network = checked_network(layers, str(path))
        except _NotAPerceptronError as error:
            require_extra("onnx", f"{path} is not a plain multilayer perceptron, as {error}. That")
            network = graph_of(model, str(path))
    except InputError:
        raise
    except (ValueError, IndexError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not an ONNX file: {error}") from None
    binding = Binding.from_source(Source(str(path), metadata.get(BINDING_KEY, "{}")))
    decided = any(node.op_type == "ArgMax" for node in model.graph.node[-3:])
    scores = "ranks" if decided and len(model.graph.output) == 1 else metadata.get(SCORES_KEY)
    return Policy(network, binding, provenance, scores=scores)


def _is_batched(graph: onnx.GraphProto) -> bool:
    return len(graph.input[0].type.tensor_type.shape.dim) != 1


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def constants_of(graph: onnx.GraphProto) -> dict[str, Array]:
    known = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        attributes = _attributes(node)
        if node.op_type == "Constant":
            (value,) = attributes.values()
            tensor = isinstance(value, onnx.TensorProto)
            known[node.output[0]] = numpy_helper.to_array(value) if tensor else np.array(value)
        elif node.op_type == "Identity" and node.input[0] in known:
            known[node.output[0]] = known[node.input[0]]
        elif node.op_type == "Transpose" and node.input[0] in known:
            known[node.output[0]] = known[node.input[0]].transpose(attributes.get("perm"))
    return known


def _chain(graph: onnx.GraphProto) -> list[_Step]:
    """The steps from the input to the scores, found backwards."""
    constants = constants_of(graph)
    producers = {name: node for node in graph.node for name in node.output}
    name, steps = graph.output[0].name, []
    if sum(each.name not in constants for each in graph.input) != 1:
        raise _NotAPerceptronError("it does not have exactly one input")
    if len(graph.output) > 1:
        names = ", ".join(output.name for output in graph.output)
        raise _NotAPerceptronError(f"it has several outputs ({names})")
    while name in producers:
        node = producers.pop(name)
        op = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        inputs = [each for each in (node.input[:1] if op in _RESHAPES else node.input) if each]
        flowing = [each for each in inputs if each not in constants]
        if op == "Mul" and (gated := _gated_input(flowing, producers)):
            op, flowing = "SiLU", [gated]
        if len(flowing) != 1:
            raise _NotAPerceptronError(f"its {op} node joins several computed values")
        steps.append(_Step(op, [constants.get(each) for each in inputs], _attributes(node)))
        name = flowing[0]
    return steps[::-1]


def _gated_input(factors: list[str], producers: dict[str, onnx.NodeProto]) -> str | None:
    """The x of x * Sigmoid(x), which is how SiLU is exported."""
    for value, gate in zip(factors, factors[::-1], strict=True):
        node = producers.get(gate)
        if node is not None and node.op_type == "Sigmoid" and node.input[0] == value:
            return value
    return None


def _layers(steps: list[_Step], batched: bool) -> list[Layer]:
    layers: list[Layer] = []
    ranked = False
    rows_axes = (0, -2) if batched else ()
    for op, operands, attributes in steps:
        linear = bool(layers) and layers[-1].activation == "identity" and not ranked
        if op in _RESHAPES or (op == "Cast" and (ranked or attributes["to"] in _FLOATS)):
            continue  # A reshape that changed the width would leave layers that do not fit.
        across_rows = attributes.get("axis", 0 if op == "ArgMax" else -1) in rows_axes
        again = ranked and op != "ArgMax"  # A second softmax changes the chances of the actions.
        unusual = across_rows or again or attributes.get("select_last_index")
        if op in _RANKINGS and layers and not unusual:
            ranked = True
        elif op in ("Gemm", "MatMul") and not ranked:
            layers.append(_dense(op, operands, attributes))
        elif op == "Add" and linear:
            (bias,) = [each for each in operands if each is not None]
            layers[-1] = _shifted(layers[-1], bias)
        elif (op in ACTIVATIONS or op == "SiLU") and linear:
            layers[-1] = _activated(layers[-1], op, attributes)
        else:
            raise _NotAPerceptronError(f"it has a {op} node after layer {len(layers)}")
    if not layers or any(len(a.weights) != b.weights.shape[1] for a, b in pairwise(layers)):
        raise _NotAPerceptronError("its layers do not form a chain")
    return layers


def _dense(op: str, operands: list[Array | None], attributes: dict[str, Any]) -> Layer:
    matrix = operands[1]
    if matrix is None or matrix.ndim != 2 or attributes.get("transA"):
        raise _NotAPerceptronError(f"its {op} node does not multiply rows of inputs by a matrix")
    weights = matrix if attributes.get("transB") else matrix.T
    weights = np.ascontiguousarray(weights, np.float64 if matrix.dtype == float else np.float32)
    if (alpha := attributes.get("alpha", 1)) != 1:
        weights = weights * np.float64(alpha)
    layer = Layer(weights, np.zeros(len(weights), weights.dtype))
    if len(operands) > 2 and (bias := operands[2]) is not None:
        beta = attributes.get("beta", 1)
        return _shifted(layer, bias if beta == 1 else bias * np.float64(beta))
    return layer


def _shifted(layer: Layer, bias: Floats) -> Layer:
    return replace(layer, bias=layer.bias + bias.reshape(-1))


def _activated(layer: Layer, op: str, attributes: dict[str, Any]) -> Layer:
    name = ACTIVATIONS.get(op, "silu")
    if op == "Selu":
        if not all(np.isclose(value, _SELU_DEFAULTS[key]) for key, value in attributes.items()):
            raise _NotAPerceptronError("its Selu node has unusual constants")
        return replace(layer, activation=name)
    if attributes.get("approximate") == b"tanh":
        name = "gelu_tanh"
    alpha = attributes.get("alpha", DEFAULT_ALPHA.get(name, 0))
    return replace(layer, activation=name, alpha=float(alpha))
