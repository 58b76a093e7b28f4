"""A policy as an ONNX graph from `observation` to `scores`, with the binding in its metadata."""

import json
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from secateur.policies.network import DEFAULT_ALPHA, Layer, Network
from secateur.policies.onnx_graph import Graph
from secateur.policies.onnx_reader import ACTIVATIONS, BINDING_KEY, PROVENANCE_KEY, SCORES_KEY
from secateur.policies.policy import Policy
from secateur.policies.tree import TreeNetwork

_OPSET, _IR_VERSION = 20, 9  # The first that have Gelu.
_ML, _ML_OPSET = "ai.onnx.ml", 3
_OPS = {name: op for op, name in ACTIVATIONS.items()} | {"gelu_tanh": "Gelu"}


def encode(policy: Policy) -> bytes:
    network = policy.network
    if isinstance(network, TreeNetwork):
        model = _tree_model(network)
    else:
        model = network.to_model() if isinstance(network, Graph) else _perceptron_model(network)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    metadata[BINDING_KEY] = json.dumps(policy.binding.to_dict())
    metadata[PROVENANCE_KEY] = json.dumps(dict(policy.provenance))
    helper.set_model_props(model, metadata | ({SCORES_KEY: policy.scores} if policy.scores else {}))
    return bytes(model.SerializeToString())


def _perceptron_model(network: Network) -> ModelProto:
    dtype = np.result_type(*(part for each in network.layers for part in (each.weights, each.bias)))
    nodes, tensors, value = [], [], "observation"
    for number, layer in enumerate(network.layers, 1):
        names = [f"layer{number}.{part}" for part in ("weight", "bias", "sum", "out")]
        tensors.append(numpy_helper.from_array(layer.weights.astype(dtype), names[0]))
        tensors.append(numpy_helper.from_array(layer.bias.astype(dtype), names[1]))
        nodes.append(helper.make_node("Gemm", [value, *names[:2]], [names[2]], transB=1))
        nodes += _activation(layer, *names[2:])
        value = nodes[-1].output[0]
    if head := network.head:
        shape = [0, -1, head.size] if head.support else [0, head.size, -1]
        factor = np.array(head.support, dtype) if head.support else np.array([1])
        tensors += map(numpy_helper.from_array, (np.array(shape), factor), ("shape", "factor"))
        nodes.append(helper.make_node("Reshape", [value, "shape"], ["grid"]))
        if head.support:
            nodes.append(helper.make_node("Softmax", ["grid"], ["chances"], axis=2))
            nodes.append(helper.make_node("MatMul", ["chances", "factor"], ["means"]))
        else:
            nodes.append(helper.make_node("ReduceMean", ["grid", "factor"], ["means"], keepdims=0))
    nodes[-1].output[0] = "scores"
    return _model(network, nodes, tensors, dtype)


def _tree_model(network: TreeNetwork) -> ModelProto:
    tree = network.tree
    leaves, (below, above) = np.flatnonzero(tree.is_leaf).tolist(), tree.children.clip(0).T
    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["observation"],
        ["scores"],
        domain=_ML,
        n_targets=network.outputs,
        nodes_treeids=[0] * len(below),
        nodes_nodeids=range(len(below)),
        nodes_modes=["LEAF" if leaf else "BRANCH_LEQ" for leaf in tree.is_leaf],
        nodes_featureids=tree.column.tolist(),
        nodes_values=tree.threshold.tolist(),
        nodes_truenodeids=below.tolist(),
        nodes_falsenodeids=above.tolist(),
        target_treeids=[0] * len(leaves),
        target_nodeids=leaves,
        target_ids=tree.actions[leaves].tolist(),
        target_weights=[1.0] * len(leaves),
    )
    model = _model(network, [node], [], np.dtype(np.float32))
    model.opset_import.append(helper.make_opsetid(_ML, _ML_OPSET))
    return model


def _model(
    network: Network, nodes: list[NodeProto], tensors: list[TensorProto], dtype: np.dtype[Any]
) -> ModelProto:
    element = helper.np_dtype_to_tensor_dtype(dtype)
    inputs = [helper.make_tensor_value_info("observation", element, ["batch", network.inputs])]
    outputs = [helper.make_tensor_value_info("scores", element, ["batch", network.outputs])]
    return helper.make_model(
        helper.make_graph(nodes, "policy", inputs, outputs, tensors),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="secateur",
    )


def _activation(layer: Layer, source: str, result: str) -> list[NodeProto]:
    if layer.activation == "identity":
        return []
    if layer.activation == "silu":
        gate = helper.make_node("Sigmoid", [source], [f"{result}.gate"])
        return [gate, helper.make_node("Mul", [source, gate.output[0]], [result])]
    attributes: dict[str, Any] = {}
    if layer.activation in DEFAULT_ALPHA:
        attributes["alpha"] = float(layer.alpha)
    if layer.activation == "gelu_tanh":
        attributes["approximate"] = "tanh"
    return [helper.make_node(_OPS[layer.activation], [source], [result], **attributes)]
