"""How Stable-Baselines3 turns an observation into a network's inputs.

An observation is a row of values. Each is taken as it is, or one-hot from 0: Stable-Baselines3
does not subtract a space's `start`. A Dict joins its parts in the order of its keys.
"""

import re
from collections.abc import Mapping
from math import prod
from typing import Any

from secateur import limits
from secateur.errors import UnsupportedError
from secateur.policies.binding import Feature

_FEATURE_BYTES = 200

Parts = dict[str, list[Feature]]
"""A feature, named by its place, for each value of each key. A plain space has the key ''."""


def read_space(space: Mapping[str, Any], name: str) -> Parts:
    kind = re.findall(r"\w+", space[":type:"])[-1]
    if kind != "Dict":
        shape = space.get("_shape") or space.get("shape") or ()
        sizes = _integers(space.get("nvec", space.get("n", "")) if "Discrete" in kind else shape)
        return {"": _features("observation", kind, sizes, str(space.get("dtype")), name, 0)}
    # The parts survive only as they print: {'a': Discrete(3), 'b': Box(0.0, 1.0, (2,), float32)}.
    _, *pieces = re.split(r"""['"]([^'"]*)['"][:,]\s*(\w+)\(""", space["spaces"])
    parts, before = {}, 0
    for key, kind, text in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        shape = re.search(r"\(([\d, ]*)\), (\w+)\)", text)
        sizes = _integers(shape[1] if shape else text.partition("start")[0])
        parts[key] = _features(key, kind, sizes, shape[2] if shape else "", name, before)
        before += len(parts[key])
    return parts


def _integers(printed: object) -> list[int]:
    return [int(each) for each in re.findall(r"\b\d+\b", str(printed))]


def _features(
    key: str, kind: str, sizes: list[int], dtype: str, name: str, before: int
) -> list[Feature]:
    """`before` counts the features of the earlier keys."""
    if kind in ("Discrete", "MultiDiscrete"):
        return [Feature(f"{key}[{k}]", one_hot=(0, size - 1)) for k, size in enumerate(sizes)]
    if kind not in ("Box", "MultiBinary"):
        raise UnsupportedError(f"{name} observes a {kind}, which Secateur does not read")
    if len(sizes) == 3 and dtype == "uint8":
        raise UnsupportedError(f"{name} observes images. For an Atari agent, use explain.")
    size = (before + prod(sizes)) * _FEATURE_BYTES
    limits.UNPACKED_SIZE.require(size, f"the observation space of {name} unpacks to {{}}")
    return [Feature(f"{key}[{k}]") for k in range(prod(sizes))]
