"""Policies from live objects, and from files by extension. No reader runs code from a file."""

import os
from dataclasses import replace
from pathlib import Path

from secateur.errors import InputError, UnsupportedError
from secateur.extras import require_extra
from secateur.files import PathLike, atomic, reading, require_writable
from secateur.policies import native
from secateur.policies.binding import split_commas
from secateur.policies.black_box import BlackBox, Function
from secateur.policies.policy import Policy
from secateur.policies.tree import TreeNetwork

SUFFIXES = (".safetensors", ".onnx")
STATE_DICTS = (".pt", ".pth", ".ckpt", ".cleanrl_model")
READABLE = (*SUFFIXES, ".zip", *STATE_DICTS)


def load_policy(
    source: object,
    *,
    normalize: object = None,
    activation: str | None = None,
    weights: str | None = None,
) -> Policy:
    """Read a file, or take a Stable-Baselines3 model, a torch module or a function.

    `normalize` is for Stable-Baselines3; `activation` and `weights` are for a state dict.
    """
    file = Path(source) if isinstance(source, str | os.PathLike) else None
    suffix = file.suffix.lower() if file else ""
    classes = {c.__name__ for c in type(source).__mro__}
    if normalize not in (None, "none") and not (suffix == ".zip" or "BaseAlgorithm" in classes):
        raise InputError("--normalize is for a Stable-Baselines3 agent")
    if (activation or weights) and suffix not in STATE_DICTS:
        raise InputError("--activation and --weights are for a torch state dict")
    if file:
        with reading(file):
            file.open("rb").close()
            return replace(_read(file, normalize, activation, weights), name=str(source))
    if isinstance(source, Policy):
        return source.checked()
    if "BaseAlgorithm" in classes:
        from secateur.policies.checkpoints.sb3_policy import of_model

        return of_model(source, normalize)
    if "BasePolicy" in classes:
        raise InputError("give the Stable-Baselines3 model itself, not its .policy")
    if "Module" in classes:
        from secateur.policies.checkpoints.modules import of_module

        return of_module(source)  # type: ignore[arg-type]
    if not callable(source):
        raise InputError(
            "a policy is a path, a Stable-Baselines3 model, a torch module or a function from "
            f"observations to scores, not a {type(source).__name__}"
        )
    name = getattr(source, "__name__", "the function")
    return Policy(Function((), name=name, function=source), name=name)


def _read(file: Path, normalize: object, activation: str | None, weights: str | None) -> Policy:
    suffix = file.suffix.lower()
    if suffix not in READABLE:
        raise UnsupportedError(
            f"{file} is not a policy file, which ends in {' or '.join(READABLE)}"
        )
    if suffix == ".safetensors":
        return native.read(file)
    if suffix == ".onnx":
        from secateur.policies import onnx_reader

        return onnx_reader.read(file)
    require_extra("torch", f"reading {file}")
    from secateur.policies.checkpoints import sb3_policy, state_dict

    if suffix == ".zip":
        return sb3_policy.read(file, normalize)
    return state_dict.read(file, activation, split_commas(weights or ""))


def formats_of(policy: Policy) -> tuple[str, ...]:
    """The extensions under which a policy can be saved."""
    if isinstance(policy.network, BlackBox) and not isinstance(policy.network, TreeNetwork):
        return (".onnx",) if hasattr(policy.network, "to_model") else ()
    return (*SUFFIXES, ".zip") if policy.to_zip else SUFFIXES


def require_savable(policy: Policy, path: PathLike | None) -> None:
    if path is not None and not formats_of(policy):
        raise InputError(f"{policy.name} is code, and cannot be saved. Export it to ONNX first.")
    require_writable(path, formats_of(policy))


def save_policy(policy: Policy, path: PathLike) -> None:
    """Write a policy as `.safetensors` or `.onnx`, with its binding, or as the zip it came from."""
    require_savable(policy, path)
    policy, suffix = policy.checked(), Path(path).suffix.lower()
    if suffix == ".zip" and policy.to_zip:
        data = policy.to_zip(policy.network)
    elif not all(feature.is_plain for feature in policy.encoding):
        raise InputError(
            f"{policy.name} encodes its observations, which only a binding can carry. Save it "
            "through prune, with --amounts 0 and its --features."
        )
    elif suffix == ".onnx":
        from secateur.policies import onnx_writer

        data = onnx_writer.encode(policy)
    else:
        data = native.encode(policy)
    with atomic(path) as draft:
        draft.write_bytes(data)
