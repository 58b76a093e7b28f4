"""A Stable-Baselines3 `CnnPolicy`, from its zip or from the live model."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import conv2d, linear

from secateur.arrays import Array, Floats
from secateur.errors import UnsupportedError
from secateur.policies.checkpoints.sb3_archive import Archive, archive_of, read_archive
from secateur.policies.pixels.stacks import StackNetwork

_STRIDES = {"cnn.0": 4, "cnn.2": 2, "cnn.4": 1}


def read(path: Path) -> StackNetwork:
    return _network(read_archive(path))


def of_model(model: Any) -> StackNetwork:
    return _network(archive_of(model))


def _network(archive: Archive) -> StackNetwork:
    weights, space = archive.stored, archive.data["observation_space"]
    extractors = ("pi_features_extractor", f"{archive.family.extractor}features_extractor")
    extractor = next((each for each in extractors if f"{each}.cnn.0.weight" in weights), None)
    if extractor is None or not archive.extracts_with("NatureCNN"):
        raise UnsupportedError(
            f"{archive.name} is not a CnnPolicy with the standard NatureCNN. Export its network to "
            "ONNX, or wrap it as a pixel agent."
        )
    frames, height, width = space.get("_shape") or space["shape"]
    if np.dtype(space["dtype"]) != np.uint8 or height > 160 or frames == 3:  # Red, green, blue.
        raise UnsupportedError(
            f"{archive.name} does not read stacked grey frames. Wrap it as a pixel agent."
        )

    def pair(name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return weights[f"{extractor}.{name}.weight"], weights[f"{extractor}.{name}.bias"]

    head, white = archive.network(), 255 if archive.settings.get("normalize_images", True) else 1

    def scores(stacks: Array) -> Floats:
        x = torch.from_numpy(stacks).contiguous(memory_format=torch.channels_last) / white
        for name, stride in _STRIDES.items():
            x = conv2d(x, *pair(name), stride).relu_()
        return head.scores(linear(x.flatten(1), *pair("linear.0")).relu_().numpy()).values

    return StackNetwork((frames, height, width), scores, "sb3")
