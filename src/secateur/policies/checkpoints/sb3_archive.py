"""A Stable-Baselines3 zip. Its settings come from the readable fields beside the pickles."""

import json
import re
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import torch

from secateur import limits
from secateur.errors import InputError, UnsupportedError
from secateur.files import read_bytes
from secateur.policies.checkpoints import zips
from secateur.policies.checkpoints.tensors import (
    is_altered,
    linear_layers,
    load_tensors,
    with_masks_applied,
)
from secateur.policies.network import DEFAULT_ALPHA, Head, Network, checked_network
from secateur.policies.policy import RECURRENT


class Family(NamedTuple):
    """A pattern for the layers after the extractor, their default activation, and their scores."""

    extractor: str
    layers: str
    activation: str
    scores: str


_ACTOR = Family("", r"mlp_extractor\.(shared|policy)_net\.\d+|action_net", "Tanh", "logits")
_FAMILIES = {
    "stable_baselines3.common.policies": _ACTOR,
    "sb3_contrib.common.maskable.policies": _ACTOR,
    "stable_baselines3.dqn.policies": Family("q_net.", r"q_net\.q_net\.\d+", "ReLU", "values"),
    "sb3_contrib.qrdqn.policies": Family(
        "quantile_net.", r"quantile_net\.quantile_net\.\d+", "ReLU", "values"
    ),
}
_ACTIVATIONS = {"LeakyReLU": "leaky_relu"} | {
    name: name.lower()
    for name in ("ReLU", "Tanh", "Sigmoid", "ELU", "SELU", "Softplus", "SiLU", "GELU", "Identity")
}
_DAMAGE = (*zips.DAMAGE, KeyError, TypeError)


@dataclass(frozen=True, eq=False)
class Archive:
    """`members` are all the files of the zip, and `module` is the home of its policy's class."""

    name: str
    members: dict[str, bytes]
    data: dict[str, Any]
    stored: dict[str, torch.Tensor]
    module: str

    @property
    def family(self) -> Family:
        return _FAMILIES[self.module]

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.data.get("policy_kwargs") or {})

    def extracts_with(self, *classes: str) -> bool:
        """Whether the features extractor is the default, or one of Stable-Baselines3's own."""
        stated = self.settings.get("features_extractor_class")
        return stated is None or any(f"common.torch_layers.{name}'" in stated for name in classes)

    def layer_names(self) -> list[str]:
        pattern = rf"({self.family.layers})\.weight(_orig)?"
        return [found[1] for name in self.stored if (found := re.fullmatch(pattern, name))]

    def activation(self) -> str:
        """The name of its class in torch."""
        stated = self.settings.get("activation_fn", f"<class 'torch.nn.{self.family.activation}'>")
        found = re.fullmatch(r"<class 'torch\.nn\.(?:\w+\.)*(\w+)'>", stated)
        if not (found and found[1] in _ACTIVATIONS):
            raise UnsupportedError(f"{self.name} has the activation {stated}. Export it to ONNX.")
        return found[1]

    def network(self) -> Network:
        """The layers after the features extractor."""
        space = self.data["action_space"]
        if not space[":type:"].endswith(".Discrete'>"):
            kind = re.findall(r"\w+", space[":type:"])[-1]
            raise UnsupportedError(f"{self.name} has {kind} actions, and must have Discrete ones")
        if str(start := space.get("start", 0)) != "0":
            raise UnsupportedError(
                f"{self.name} has actions that start at {start}, and Stable-Baselines3 plays them "
                "from 0 all the same. Train it with a wrapper that shifts them."
            )
        # Stable-Baselines3 passes no parameters to an activation.
        activation = (name := _ACTIVATIONS[self.activation()]), DEFAULT_ALPHA.get(name, 0.0)
        layers = linear_layers(with_masks_applied(self.stored), self.layer_names(), activation)
        head = Head(len(layers[-1].bias) // int(space["n"])) if "qrdqn" in self.module else None
        return checked_network(layers, self.name, head)

    def with_network(self, network: Network) -> bytes:
        """The zip again, with other weights in those layers."""
        stored = dict(self.stored)
        for name, layer in zip(self.layer_names(), network.layers, strict=True):
            key = f"{name}.weight" if f"{name}.weight" in stored else f"{name}.weight_orig"
            stored[key] = torch.tensor(layer.weights, dtype=stored[key].dtype)
        torch.save(stored, weights := BytesIO())
        return zips.pack(self.members | {"policy.pth": weights.getvalue()})


def read_archive(path: Path) -> Archive:
    return open_archive(read_bytes(path, limits.UNPACKED_SIZE), str(path))


def open_archive(content: bytes, name: str) -> Archive:
    try:
        members = zips.unpack(content, name)
        stored = load_tensors(members["policy.pth"], name)
        limits.JSON_SIZE.require(len(members["data"]), f"the settings in {name} have {{}}")
        data = json.loads(members["data"])
        module, stored = data["policy_class"]["__module__"], dict(stored)
        for space in ("observation_space", "action_space"):
            str(data[space][":type:"])
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{name} is damaged, or is not a Stable-Baselines3 zip: {error}") from None
    if any("weight_hh" in key for key in stored):
        raise UnsupportedError(f"{name} {RECURRENT}")
    if module not in _FAMILIES:
        raise UnsupportedError(
            f"{name} has a policy class from {module}. Secateur reads DQN, PPO, A2C, QR-DQN and "
            "MaskablePPO with their standard policies. Export its scores to ONNX."
        )
    return Archive(name, members, data, stored, module)


def archive_of(model: Any) -> Archive:
    """A live model is read as its zip would be, which says how its policy was first built."""
    model.save(stream := BytesIO())
    archive = open_archive(stream.getvalue(), type(model).__name__)
    parts = dict(model.policy.named_modules())
    del parts[""]  # `predict` does not call the policy itself, and loggers hook into that.
    kinds = {type(parts[k]).__name__ for k in parts if re.fullmatch(archive.family.layers, k)}
    if (
        type(model.policy) is not model.policy_class
        or not kinds <= {"Linear", archive.activation()}
        or any(map(is_altered, parts.values()))
    ):
        raise UnsupportedError(
            f"the policy of this {archive.name} has hooks, or parts that were replaced after it "
            "was made. Give a torch module from observations to its scores."
        )
    return archive
