"""The optional dependencies, and the error for one that is missing."""

from importlib.util import find_spec

from secateur.errors import InputError

_MODULES = {
    "cluster": ("distributed",),
    "onnx": ("onnxruntime",),
    "torch": ("stable_baselines3", "torch"),
    "atari": ("ale_py", "cv2", "lightgbm", "onnxruntime", "pyarrow", "sklearn", "xxhash"),
}


def has_extra(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def require_extra(extra: str, purpose: str) -> None:
    if not has_extra(extra):
        # pip takes the extra from the Secateur that is installed, however that was.
        raise InputError(f"{purpose} needs the {extra} extra. Run: pip install 'secateur[{extra}]'")
