"""A multilayer perceptron from a torch state dict, such as those of CleanRL's DQN, C51 and PPO.

A state dict has the layers in the order of their creation, and nothing about what lies between.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch

from secateur import limits
from secateur.errors import InputError, UnsupportedError, require_one_of
from secateur.files import read_bytes
from secateur.policies.checkpoints.tensors import (
    array_of,
    linear_layers,
    load_tensors,
    with_masks_applied,
)
from secateur.policies.network import ACTIVATIONS, DEFAULT_ALPHA, Head, checked_network
from secateur.policies.policy import RECURRENT, Policy

_NOT_THE_POLICY = re.compile(r"critic|value|target|optimi[sz]er|(^|[._])(vf?|opt)([._]|$)")


def read(path: Path, activation: str | None, prefixes: list[str]) -> Policy:
    """`prefixes` say which modules make the policy, in order, where the user has stated that."""
    stored = load_tensors(read_bytes(path, limits.UNPACKED_SIZE), str(path))
    tensors = with_masks_applied(dict(_flattened(stored, "")))
    if any("weight_hh" in name for name in tensors):
        raise UnsupportedError(f"{path} {RECURRENT}")
    supports = [tensors.pop(name) for name in list(tensors) if re.search(r"(^|\.)atoms$", name)]
    names = _modules(tensors, prefixes, path)
    layers = linear_layers(tensors, names, _activation(activation, len(names), path))
    for name, layer, before in zip(names[1:], layers[1:], layers, strict=False):
        if layer.weights.shape[1] != len(before.weights):
            raise InputError(
                f"{path}: {name} does not take what the layer before it gives. Name the policy's "
                f"own modules in their order, by --weights. It has: {', '.join(names)}"
            )
    head = Head(supports[0].numel(), tuple(array_of(supports[0]).tolist())) if supports else None
    kind = "values" if head or path.suffix == ".cleanrl_model" else None
    kind = "logits" if "actor" in names[-1] else kind
    return Policy(checked_network(layers, str(path), head), scores=kind)


def _flattened(stored: object, name: str) -> Iterator[tuple[str, torch.Tensor]]:
    """A checkpoint may hold state dicts among other things."""
    if isinstance(stored, torch.Tensor):
        yield name, stored
    elif isinstance(stored, Mapping):
        for key, part in stored.items():
            yield from _flattened(part, f"{name}.{key}" if name else str(key))


def _modules(tensors: Mapping[str, torch.Tensor], prefixes: list[str], path: Path) -> list[str]:
    def under(prefix: str) -> list[str]:
        return [name for name in tensors if name.startswith(f"{prefix}.")]

    for prefix in prefixes:
        if not under(prefix):
            require_one_of("module", prefix, {name.rpartition(".")[0] for name in tensors})
    chosen = [name for prefix in prefixes for name in under(prefix)]
    chosen = chosen or [name for name in tensors if not _NOT_THE_POLICY.search(name.lower())]
    names: list[str] = []
    for name in chosen:
        module, _, part = name.rpartition(".")
        # An Embedding is a matrix the other way round, with no bias.
        shape, first = tensors[name].shape, not names and f"{module}.bias" not in tensors
        embeds = "emb" in module.lower() or (first and len(set(shape)) == 1)
        if (part, len(shape)) == ("weight", 2) and not (embeds and f"{module}.bias" not in tensors):
            names.append(module)
        elif part != "bias" and tensors[name].ndim:
            raise UnsupportedError(
                f"{path} has {name}, which is no part of a plain multilayer perceptron. Export the "
                "network to ONNX, or give the module itself as package.module:factory. If the "
                "policy does not use it, name the modules that it does use with --weights."
            )
    if not names:
        raise InputError(
            f"{path} holds no weights of a policy. If it does, name them by --weights."
        )
    return names


def _activation(stated: str | None, layers: int, path: Path) -> tuple[str, float]:
    if stated is None and layers > 1:
        raise InputError(
            f"{path} does not say what lies between its layers. Add --activation with one of: "
            f"{', '.join(ACTIVATIONS)}. CleanRL has relu in DQN and C51, and tanh in PPO."
        )
    name, _, alpha = (
        (stated or "identity").lower().replace("leakyrelu", "leaky_relu").partition(":")
    )
    require_one_of("activation", name, ACTIVATIONS)
    if alpha and not (name in DEFAULT_ALPHA and re.fullmatch(r"\d*\.?\d+(e-?\d+)?", alpha)):
        raise InputError(f"only leaky_relu and elu take a number, as in leaky_relu:0.2: {stated}")
    return name, float(alpha or DEFAULT_ALPHA.get(name, 0))
