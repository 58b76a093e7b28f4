"""What an ONNX file will take in memory, from the sizes that it states."""

from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path

import onnx
from google.protobuf.message import Message

from secateur import limits

_WIDEST = 8  # Bytes of a number whose type is not known.


def require_within_limit(model: onnx.ModelProto, path: Path) -> None:
    """The model's external data is not loaded yet."""
    stored = sum(_stored(part, path.parent) for part in parts_of(model))
    limits.UNPACKED_SIZE.require(stored, f"{path} unpacks to {{}}")
    # A few bytes of ConstantOfShape or Expand can ask for any amount.
    for part in parts_of(onnx.shape_inference.infer_shapes(model)):
        if isinstance(part, onnx.TypeProto.Tensor):
            size = _bytes([each.dim_value or 1 for each in part.shape.dim], part.elem_type)
            limits.UNPACKED_SIZE.require(size, f"{path} computes a tensor of {{}}")


def external_files(model: onnx.ModelProto, folder: Path) -> list[Path]:
    """Where it keeps tensors outside itself. ONNX reads none from outside the model's folder."""
    tensors = (part for part in parts_of(model) if isinstance(part, onnx.TensorProto))
    files = {folder / x.value for t in tensors for x in t.external_data if x.key == "location"}
    return sorted(x for x in files if x.is_file() and x.resolve().is_relative_to(folder.resolve()))


def parts_of(message: Message) -> Iterator[Message]:
    """Itself and all that is nested in it, such as the nodes of branches, loops and functions."""
    yield message
    if isinstance(message, onnx.TensorProto):
        return
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if isinstance(value, Message) else value:
                yield from parts_of(each)


def _stored(part: Message, folder: Path) -> int:
    if isinstance(part, onnx.SparseTensorProto):
        return _bytes(part.dims, part.values.data_type)
    if not isinstance(part, onnx.TensorProto):
        return 0
    size, place = _bytes(part.dims, part.data_type), {x.key: x.value for x in part.external_data}
    if (file := folder / place.get("location", "")).is_file():
        # With no length, a tensor takes the rest of its file.
        rest = file.stat().st_size - int(place.get("offset", 0))
        return max(size, int(place.get("length", 0)) or rest)
    return size


def _bytes(shape: Sequence[int], kind: int) -> int:
    known = kind in onnx.helper.get_all_tensor_dtypes()
    width = onnx.helper.tensor_dtype_to_np_dtype(kind).itemsize if known else _WIDEST
    return abs(prod(shape)) * width
