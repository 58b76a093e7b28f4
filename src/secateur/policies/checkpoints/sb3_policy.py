"""A Stable-Baselines3 agent with an `MlpPolicy` or a `MultiInputPolicy`, as a policy."""

import os
from pathlib import Path
from typing import Any

from secateur.errors import InputError, UnsupportedError
from secateur.policies.binding import Binding
from secateur.policies.checkpoints.normalisation import (
    normalised,
    read_statistics,
    statistics_beside,
)
from secateur.policies.checkpoints.sb3_archive import Archive, archive_of, read_archive
from secateur.policies.checkpoints.sb3_spaces import read_space
from secateur.policies.policy import Policy


def read(path: Path, normalize: object) -> Policy:
    archive = read_archive(path)
    if normalize is None and (beside := statistics_beside(path)):
        raise InputError(
            f"{beside} lies beside {path}, and holds VecNormalize statistics. Add --normalize "
            f"{beside} if the policy was trained with them, or else --normalize none."
        )
    return _policy(archive, normalize)


def of_model(model: Any, normalize: object) -> Policy:
    own = model.get_vec_normalize_env()
    return _policy(archive_of(model), own if normalize is None else normalize)


def _policy(archive: Archive, normalize: object) -> Policy:
    name, data = archive.name, archive.data
    parts = read_space(data["observation_space"], name)
    learnt = any("features_extractor" in key for key in archive.stored)
    if learnt or not archive.extracts_with("FlattenExtractor", "CombinedExtractor"):
        raise UnsupportedError(f"{name} has a features extractor of its own. Export it to ONNX.")
    # DQN sets this field with or without VecNormalize.
    if normalize is None and archive.family.scores == "logits" and data.get("_last_original_obs"):
        raise InputError(
            f"{name} was trained with VecNormalize, and is another policy without its statistics. "
            "Add --normalize FILE.pkl, or --normalize none if only rewards were normalised."
        )
    if normalize not in (None, "none"):
        stored = isinstance(normalize, str | os.PathLike)
        parts = normalised(parts, read_statistics(str(normalize)) if stored else normalize, name)
    network, encoding = archive.network(), tuple(f for part in parts.values() for f in part)
    if sum(feature.width for feature in encoding) != network.inputs:
        raise InputError(f"{name} is damaged: its first layer does not fit its observations")
    return Policy(
        network,
        Binding(disabled="mask" if "maskable" in archive.module else None),
        name=name,
        scores=archive.family.scores,
        encoding=encoding,
        to_zip=archive.with_network,
    )
