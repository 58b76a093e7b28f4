"""Any ONNX graph with one input, run by ONNX Runtime. Its Gemm and MatMul weights can be cut."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import onnx
from google.protobuf.message import Message
from onnx import helper, numpy_helper

from secateur.arrays import Array, Floats
from secateur.errors import InputError, UnsupportedError, users_code
from secateur.policies.black_box import BlackBox
from secateur.policies.network import Layer
from secateur.policies.onnx_sizes import parts_of
from secateur.policies.policy import RECURRENT

_PASSING = ("Identity", "Cast", "Transpose")


class _Place(NamedTuple):
    """Where a weight matrix is stored, and whether as (inputs, outputs)."""

    initializer: int
    transposed: bool


@dataclass(frozen=True, eq=False)
class Graph(BlackBox):
    model: onnx.ModelProto = field(kw_only=True, repr=False)
    places: tuple[_Place, ...] = field(kw_only=True)

    def run(self, observations: Floats) -> list[Array]:
        (first,) = self._session.get_inputs()
        batch, *sizes = [size if isinstance(size, int) else -1 for size in first.shape or (-1, -1)]
        inputs = observations.astype(helper.tensor_dtype_to_np_dtype(_input(self.model).elem_type))
        with users_code(self.name):
            if batch < 0:
                return list(
                    self._session.run(None, {first.name: inputs.reshape(len(inputs), *sizes)})
                )
            # A graph for a fixed batch gets each observation alone, repeated to fill it.
            feeds = (
                np.resize(row, (batch, *sizes)) if -1 not in sizes else row[None] for row in inputs
            )
            rows = [self._session.run(None, {first.name: feed}) for feed in feeds]
        return [
            np.stack([a[0] if a.ndim > 1 else a for a in part]) for part in zip(*rows, strict=True)
        ]

    def without_idle_layers(self) -> Self:
        """Nodes are stored after those that they read, so one pass backwards finds all in use."""
        graph = self.model.graph
        needed = {graph.output[self.which_output() if len(graph.output) > 1 else 0].name}
        for node in reversed(graph.node):
            if needed.intersection(node.output):
                needed.update(name for each in _nodes(node) for name in each.input)
        pairs = zip(self.places, self.layers, strict=True)
        kept = {
            at: layer for at, layer in pairs if graph.initializer[at.initializer].name in needed
        }
        return replace(self, layers=tuple(kept.values()), places=tuple(kept))

    def to_model(self) -> onnx.ModelProto:
        """The graph with its present weights, and its cut inputs replaced."""
        model = self._with_weights()
        if self.cut:
            graph, source = model.graph, _inputs(model)[0].name
            keep = np.ones(self.inputs, helper.tensor_dtype_to_np_dtype(_input(model).elem_type))
            fill = np.zeros_like(keep)
            keep[list(self.cut)], fill[list(self.cut)] = 0, list(self.cut.values())
            shape = [size.dim_value or -1 for size in _input(model).shape.dim][1:] or [-1]
            words = ("keep", "kept", "fill", "filled")
            names = [f"{source}.{word}{len(graph.node)}" for word in words]
            for node in _nodes(graph):
                node.input[:] = [names[3] if name == source else name for name in node.input]
            graph.initializer.append(numpy_helper.from_array(keep.reshape(shape), names[0]))
            graph.initializer.append(numpy_helper.from_array(fill.reshape(shape), names[2]))
            graph.node.insert(0, helper.make_node("Add", names[1:3], [names[3]]))
            graph.node.insert(0, helper.make_node("Mul", [source, names[0]], [names[1]]))
        return model

    def _with_weights(self) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        for (index, transposed), layer in zip(self.places, self.layers, strict=True):
            tensor = model.graph.initializer[index]
            weights = layer.weights.astype(helper.tensor_dtype_to_np_dtype(tensor.data_type))
            tensor.CopyFrom(
                numpy_helper.from_array(weights.T if transposed else weights, tensor.name)
            )
        return model

    @cached_property
    def _session(self) -> Any:
        return session_for(self._with_weights().SerializeToString(), self.name, threads=1)


def session_for(model: bytes, name: str, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    # Threads that wait by spinning would take the processor from the work between calls.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise InputError(f"{name} is damaged, or ONNX Runtime cannot run it: {error}") from None


def graph_of(model: onnx.ModelProto, name: str) -> Graph:
    graph = model.graph
    ops = {node.op_type for node in _nodes(model)}
    if ops & {"LSTM", "GRU", "RNN"}:
        raise UnsupportedError(f"{name} {RECURRENT}")
    if chance := [op for op in ops if op.startswith(("Random", "Multinomial", "Bernoulli"))]:
        raise UnsupportedError(
            f"{name} samples its action ({chance[0]}). Export its logits, and add --stochastic."
        )
    if len(inputs := _inputs(model)) != 1:
        raise UnsupportedError(
            f"{name} must have one input, and has: {', '.join(each.name for each in inputs)}. A "
            "recurrent policy, which also takes its state, cannot be checked exactly."
        )
    layers, places = [], _places(graph)
    for index, transposed in places:
        weights = numpy_helper.to_array(graph.initializer[index])
        if not np.isfinite(weights).all():
            raise InputError(f"{name} has a weight that is not a finite number")
        weights = np.ascontiguousarray(weights.T if transposed else weights)
        layers.append(Layer(weights, np.zeros(len(weights))))
    sizes = [size.dim_value for size in _input(model).shape.dim]
    width = int(np.prod(sizes[1:] or sizes or [0]))
    return Graph(tuple(layers), name=name, sizes=(width, 0), model=model, places=places)


def _places(graph: onnx.GraphProto) -> tuple[_Place, ...]:
    """In the order of their first use. An exporter may leave nodes between a matrix and its use."""
    stored = enumerate(graph.initializer)
    matrices = {each.name: _Place(index, True) for index, each in stored if len(each.dims) == 2}
    places: dict[int, _Place] = {}
    for node in _nodes(graph):
        settings = {each.name: each for each in node.attribute}
        if node.op_type in ("Gemm", "MatMul") and (at := matrices.get(node.input[1])):
            flips = "transB" in settings and bool(settings["transB"].i)
            places.setdefault(at.initializer, at._replace(transposed=at.transposed != flips))
        elif node.op_type in _PASSING and (at := matrices.get(node.input[0])):
            in_order = "perm" in settings and list(settings["perm"].ints) == [0, 1]
            flips = node.op_type == "Transpose" and not in_order
            matrices[node.output[0]] = at._replace(transposed=at.transposed != flips)
    return tuple(places.values())


def _nodes(whole: Message) -> list[onnx.NodeProto]:
    """Those in branches and loops too, which may read any value of the graph around them."""
    return [part for part in parts_of(whole) if isinstance(part, onnx.NodeProto)]


def _inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    stored = {tensor.name for tensor in model.graph.initializer}
    return [each for each in model.graph.input if each.name not in stored]


def _input(model: onnx.ModelProto) -> onnx.TypeProto.Tensor:
    return _inputs(model)[0].type.tensor_type
