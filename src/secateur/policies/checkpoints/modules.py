"""A live `torch.nn.Module` as a policy. The module itself is left as it is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical
from torch.func import functional_call

from secateur.arrays import Array, Floats
from secateur.errors import UnsupportedError, users_code
from secateur.policies.black_box import BlackBox
from secateur.policies.checkpoints.tensors import (
    array_of,
    is_altered,
    linear_layers,
    with_masks_applied,
)
from secateur.policies.network import Layer, checked_network
from secateur.policies.policy import RECURRENT, Policy

_PLAIN = {nn.ReLU: "relu", nn.Tanh: "tanh", nn.Sigmoid: "sigmoid", nn.SiLU: "silu", nn.SELU: "selu"}
_SKIPPED = (nn.Identity, nn.Dropout, nn.Flatten)


def of_module(module: nn.Module) -> Policy:
    name = type(module).__name__
    if any(isinstance(part, nn.RNNBase | nn.RNNCellBase) for part in module.modules()):
        raise UnsupportedError(f"{name} {RECURRENT}")
    if layers := _perceptron(module):
        return Policy(checked_network(layers, name), name=name)
    tensors = with_masks_applied(module.state_dict())
    linear = [key for key, part in module.named_modules() if isinstance(part, nn.Linear)]
    names = [key for key in linear if f"{key}.weight" in tensors]
    found = tuple(linear_layers(tensors, names, ("identity", 0)))
    return Policy(_Module(found, name=name, module=module, names=tuple(names)), name=name)


@dataclass(frozen=True, eq=False)
class _Module(BlackBox):
    module: nn.Module = field(kw_only=True)
    names: tuple[str, ...] = field(kw_only=True)

    def run(self, observations: Floats) -> list[Array]:
        with torch.no_grad():
            return [array_of(each) for each in self._call(observations, self._weights())]

    def without_idle_layers(self) -> Self:
        """Autograd says which layers count, such as no critic's, and hooks give their order."""
        weights, used = self._weights(), []
        hooks = [
            self.module.get_submodule(name).register_forward_hook(lambda *_, k=k: used.append(k))
            for k, name in enumerate(self.names)
        ]
        try:
            with torch.enable_grad():
                leaves = [each.requires_grad_() for each in weights.values()]
                scores = self._call(np.zeros((2, self.inputs), np.float32), weights)
                total = scores[self.which_output()].sum()
        finally:
            for hook in hooks:
                hook.remove()
        slopes = torch.autograd.grad(total, leaves, allow_unused=True) if total.grad_fn else ()
        kept = [k for k in dict.fromkeys(used) if slopes and slopes[k] is not None]
        layers = tuple(self.layers[k] for k in kept)
        return replace(self, layers=layers, names=tuple(self.names[k] for k in kept))

    def _weights(self) -> dict[str, torch.Tensor]:
        own = dict(self.module.named_parameters(remove_duplicate=False))
        keys = (f"{n}.weight" if f"{n}.weight" in own else f"{n}.weight_orig" for n in self.names)
        pairs = zip(keys, self.layers, strict=True)
        return {key: torch.from_numpy(layer.weights).to(own[key]) for key, layer in pairs}

    def _call(self, observations: Floats, weights: dict[str, torch.Tensor]) -> list[torch.Tensor]:
        module = self.module
        like = next((t for t in module.parameters() if t.is_floating_point()), torch.zeros(0))
        modes = {part: part.training for part in module.modules()}
        try:
            with users_code(f"{self.name}, on float observations of shape {observations.shape},"):
                inputs, call = torch.tensor(observations).to(like), module.eval()
                answer = functional_call(call, weights, (inputs,)) if weights else call(inputs)
        finally:
            for part, mode in modes.items():
                part.training = mode
        if isinstance(answer, Mapping):
            answer = list(answer.values())
        outputs = answer if isinstance(answer, tuple | list) else [answer]
        outputs = [each.logits if isinstance(each, Categorical) else each for each in outputs]
        return [each for each in outputs if isinstance(each, torch.Tensor)]


def _perceptron(module: nn.Module) -> list[Layer] | None:
    """The layers of a plain Sequential. Any other module's `forward` may do anything."""
    layers: list[Layer] = []
    parts = list(_in_order(module))
    if parts and type(parts[-1]) in (nn.Softmax, nn.LogSoftmax) and parts[-1].dim in (-1, 1, None):
        parts.pop()
    if any(map(is_altered, module.modules())):
        return None
    for part in parts:
        tensors = with_masks_applied(part.state_dict())
        if type(part) is nn.Linear and "weight" in tensors:
            layers += linear_layers(tensors, [""], ("identity", 0))
        elif layers and layers[-1].activation == "identity" and (found := _activation(part)):
            layers[-1] = replace(layers[-1], activation=found[0], alpha=found[1])
        elif type(part) not in _SKIPPED:
            return None
    return layers


def _in_order(module: nn.Module) -> Iterator[nn.Module]:
    if type(module) is nn.Sequential:
        for part in module:
            yield from _in_order(part)
    else:
        yield module


def _activation(part: nn.Module) -> tuple[str, float] | None:
    if type(part) is nn.LeakyReLU:
        return "leaky_relu", part.negative_slope
    if type(part) is nn.ELU:
        return "elu", part.alpha
    if type(part) is nn.GELU:
        return "gelu_tanh" if part.approximate == "tanh" else "gelu", 0
    return (_PLAIN[type(part)], 0) if type(part) in _PLAIN else None
