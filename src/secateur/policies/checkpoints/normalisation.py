"""The statistics of Stable-Baselines3's VecNormalize, from its pickle.

Only known classes are admitted. numpy's arrays are rebuilt, and each of the others becomes an inert
record of its fields.
"""

import pickle
import pickletools
import re
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from secateur import limits
from secateur.errors import InputError, UnsupportedError
from secateur.files import PathLike, read_bytes, reading
from secateur.policies.checkpoints.sb3_spaces import Parts

# numpy's own functions would allocate any size that a file names. These need the data itself.
_ARRAYS = {
    "ndarray": None,
    "dtype": np.dtype,
    "_reconstruct": lambda *_: np.zeros(0),
    "scalar": lambda dtype, data: np.frombuffer(data, dtype)[0],
    "_frombuffer": np.zeros(1).__reduce_ex__(5)[0],
}
_RECORDS = re.compile(
    r"stable_baselines3\.common\.(vec_env\.vec_normalize\.VecNormalize"
    r"|running_mean_std\.RunningMeanStd)|gym(nasium)?\.(spaces|utils\.seeding)\.[\w.]+"
    r"|numpy\.random\.[\w.]+"
)


class _Record:
    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        vars(self).update(state if isinstance(state, dict) else {})


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _ARRAYS:
            return _ARRAYS[name]
        if (module, name) == ("collections", "OrderedDict"):
            return dict
        if _RECORDS.fullmatch(f"{module}.{name}"):
            return _Record
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is not admitted")


def read_statistics(path: PathLike) -> Any:
    content = read_bytes(path, limits.UNPACKED_SIZE)
    try:
        _require_true_sizes(content)
        return _Reader(BytesIO(content)).load()
    except Exception as error:  # A damaged pickle can raise anything.
        raise InputError(f"{path} is not a VecNormalize file: {error}") from None


def _require_true_sizes(content: bytes) -> None:
    """The unpickler allocates what a length or a memo index says. `genops` checks the lengths."""
    for opcode, index, _ in pickletools.genops(content):
        if opcode.name.endswith("PUT") and (index or 0) > len(content):
            raise ValueError(f"it is too short to hold {index} objects")


def statistics_beside(zip_file: Path) -> Path | None:
    """In the zip's folder or, as RL Baselines3 Zoo has it, in one below."""
    for file in sorted(
        [*zip_file.parent.glob("*.p[ik]*"), *zip_file.parent.glob("*/vecnormalize.pkl")]
    ):
        if file.is_file():
            with reading(file), file.open("rb") as stream:
                if b"VecNormalize" in stream.read(200):
                    return file
    return None


def normalised(parts: Parts, statistics: Any, name: str) -> Parts:
    """`statistics` is a VecNormalize, or the record of one."""
    try:
        if not statistics.norm_obs:
            return parts
        moments, parts = statistics.obs_rms, dict(parts)
        for key, each in moments.items() if isinstance(moments, dict) else [("", moments)]:
            if any(feature.one_hot for feature in parts[key]):
                raise UnsupportedError(f"{name} normalises an observation that is not a Box")
            scales = 1 / np.sqrt(np.ravel(each.var).astype(float) + statistics.epsilon)
            numbers = zip(parts[key], np.ravel(each.mean).tolist(), scales.tolist(), strict=True)
            if not np.isfinite([scales, np.ravel(each.mean)]).all():
                raise ValueError("some are not finite numbers")
            clip = float(statistics.clip_obs) if np.isfinite(statistics.clip_obs) else None
            parts[key] = [replace(f, offset=mean, scale=k, clip=clip) for f, mean, k in numbers]
        return parts
    except InputError:
        raise
    except (AttributeError, KeyError, ValueError, TypeError):
        raise InputError(
            f"the statistics given by --normalize do not fit the observations of {name}"
        ) from None
