"""Our own policy file: safetensors, with a JSON header. docs/policies.md gives the format."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from secateur import limits
from secateur.arrays import Array
from secateur.errors import InputError, UnsupportedError
from secateur.policies.binding import Binding, require_version
from secateur.policies.network import Head, Layer, Network, checked_network
from secateur.policies.policy import Policy
from secateur.policies.tree import Tree, TreeNetwork, tree_network

FORMAT_VERSION = 1
_HEADER, _TREE_HEADER, PIXELS_HEADER = "secateur", "secateur.tree", "secateur.pixels"


def read(path: Path) -> Policy:
    limits.UNPACKED_SIZE.require(path.stat().st_size, f"{path} has {{}}")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            text = metadata.get(_HEADER) or metadata.get(_TREE_HEADER)
            if PIXELS_HEADER in metadata:
                raise InputError(f"{path} is an agent that acts on screens, which is for explain")
            if text is None:
                raise UnsupportedError(
                    f"{path} was not written by Secateur, and weights alone do not say how the "
                    "layers connect. Export the network to ONNX."
                )
            header = json.loads(text)
            require_version(header["format_version"], FORMAT_VERSION, str(path))
            binding, provenance = Binding.from_dict(header["binding"]), dict(header["provenance"])
            if _TREE_HEADER in metadata:
                network: Network = _tree(file.get_tensor, binding)
            else:
                network = _perceptron(file.get_tensor, header, str(path))
    except InputError:
        raise
    except (SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a policy file: {error}") from None
    return Policy(network, binding, provenance, scores=header.get("scores"))


def _perceptron(tensor: Callable[[str], Array], header: Mapping[str, Any], origin: str) -> Network:
    layers = [
        Layer(
            tensor(f"layer{number}.weight"),
            tensor(f"layer{number}.bias"),
            layer["activation"],
            float(layer["alpha"]),
        )
        for number, layer in enumerate(header["layers"], 1)
    ]
    head = header.get("head")
    head = head and Head(int(head["size"]), tuple(map(float, head["support"] or ())) or None)
    return checked_network(layers, origin, head)


def _tree(tensor: Callable[[str], Array], binding: Binding) -> Network:
    tree = Tree.from_lists({key: tensor(key) for key in Tree.__dataclass_fields__})
    if not tree.is_whole(binding.inputs, len(binding.actions)):
        raise ValueError("its nodes do not form a tree over its features")
    return tree_network(tree, binding.inputs)


def encode(policy: Policy) -> bytes:
    layers, tensors = policy.network.layers, {}
    for number, layer in enumerate(layers, 1):
        tensors[f"layer{number}.weight"] = np.ascontiguousarray(layer.weights)
        tensors[f"layer{number}.bias"] = np.ascontiguousarray(layer.bias)
    header = {
        "format_version": FORMAT_VERSION,
        "layers": [{"activation": layer.activation, "alpha": layer.alpha} for layer in layers],
        "head": policy.network.head and policy.network.head._asdict(),
        "scores": policy.scores,
        "binding": policy.binding.to_dict(),
        "provenance": dict(policy.provenance),
    }
    if isinstance(policy.network, TreeNetwork):
        del header["layers"], header["head"]
        nodes = {key: getattr(policy.network.tree, key) for key in Tree.__dataclass_fields__}
        tensors = {key: np.ascontiguousarray(part) for key, part in nodes.items()}
        return save(tensors, {_TREE_HEADER: json.dumps(header)})
    return save(tensors, {_HEADER: json.dumps(header)})
