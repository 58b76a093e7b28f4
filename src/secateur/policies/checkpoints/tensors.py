"""torch's files and modules as plain arrays."""

import re
from collections.abc import Mapping
from io import BytesIO
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from torch.nn.utils.prune import BasePruningMethod

from secateur import limits
from secateur.arrays import Floats
from secateur.errors import InputError, LimitError
from secateur.policies.checkpoints import zips
from secateur.policies.network import Layer

_ENTRY_BYTES = 100


def load_tensors(content: bytes, name: str) -> Any:
    try:
        if content.startswith(zips.MAGIC):  # torch's own reader could see other sizes than ours.
            content = zips.pack(zips.unpack(content, name))
        stored = torch.load(BytesIO(content), "cpu", weights_only=True)
        limits.UNPACKED_SIZE.require(_size(stored, {}), f"{name} unpacks to {{}}")
        return stored
    except (LimitError, MemoryError):
        raise
    except UnpicklingError as error:
        found = re.search(r"GLOBAL (\S+)", str(error))
        if not found:
            raise InputError(f"{name} is damaged, or was not written by torch.save") from None
        raise InputError(
            f"{name} holds more than weights ({found[1]}), and opening it would run code. Where "
            "you trust it, save them alone: torch.save(network.state_dict(), path)"
        ) from None
    except Exception as error:  # torch's errors for a damaged file share no narrower base.
        if "TorchScript" in str(error):
            raise InputError(f"{name} is TorchScript, which is code. Export it to ONNX.") from None
        reason = str(error).partition(". ")[0]
        raise InputError(f"{name} is damaged, or is not a torch state dict: {reason}") from None


def _size(stored: object, known: dict[int, int]) -> int:
    """The bytes once nothing is shared. A view or a reference can repeat its data at no cost."""
    if isinstance(stored, torch.Tensor):
        return stored.numel() * stored.element_size()
    if isinstance(stored, Mapping) and id(stored) not in known:
        known[id(stored)] = sum(_ENTRY_BYTES + _size(part, known) for part in stored.values())
    return known.get(id(stored), 0)


def array_of(tensor: torch.Tensor) -> Floats:
    kind = torch.float64 if tensor.dtype == torch.float64 else torch.float32
    return tensor.to(kind).numpy(force=True).copy()


def with_masks_applied(tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """torch.nn.utils.prune keeps `weight_orig` and `weight_mask` in place of `weight`."""
    plain = {}
    for name, tensor in tensors.items():
        stem = name.removesuffix("_orig").removesuffix("_mask")
        if not (f"{stem}_orig" in tensors and f"{stem}_mask" in tensors):
            plain[name] = tensor
        elif name.endswith("_orig"):
            plain[stem] = tensor * tensors[f"{stem}_mask"]
    return plain


def is_altered(module: torch.nn.Module) -> bool:
    """Whether a call to it may do more than its class and its state dict say."""
    before = module._forward_pre_hooks.values()
    only_masks = all(isinstance(hook, BasePruningMethod) for hook in before)
    return bool(module._forward_hooks) or "forward" in vars(module) or not only_masks


def linear_layers(
    tensors: Mapping[str, torch.Tensor], names: list[str], activation: tuple[str, float]
) -> list[Layer]:
    """The named Linear modules, each but the last with the activation."""
    layers = []
    for number, name in enumerate(names, 1):
        prefix = f"{name}." if name else ""
        weights = array_of(tensors[f"{prefix}weight"])
        bias = tensors.get(f"{prefix}bias")
        shift = np.zeros(len(weights), weights.dtype) if bias is None else array_of(bias)
        layers.append(Layer(weights, shift, *(activation if number < len(names) else ())))
    return layers
