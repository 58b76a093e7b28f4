"""Policy files, against ONNX Runtime and torch's own exports."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import helper, numpy_helper
from safetensors.numpy import save_file
from samples import binding, grid_policy, random_network
from torch import nn

import secateur
from secateur import InputError, Policy, UnsupportedError, load_policy, save_policy
from secateur.api.origins import file_digests
from secateur.policies.black_box import BlackBox
from secateur.policies.network import ACTIVATIONS

INPUTS = np.float32(np.random.default_rng(0).normal(size=(50, 4)) * 2)


def scores(file, outputs=3):
    network = load_policy(file).network
    network = network.fitted(4, outputs) if isinstance(network, BlackBox) else network
    return network.scores(INPUTS).values


def runtimes_scores(file):
    session = onnxruntime.InferenceSession(str(file))
    return session.run(None, {session.get_inputs()[0].name: INPUTS})[0]


def save_graph(file, nodes, **tensors):
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in "xy"]
    weights = [numpy_helper.from_array(np.float32(array), name) for name, array in tensors.items()]
    graph = helper.make_graph(nodes, "net", *ends, weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), file
    )
    return file


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_both_formats_keep_a_policy_and_onnx_runtime_agrees(tmp_path, activation):
    network = random_network([4, 8, 8, 3], 0, activation, alpha=0.25)
    policy = Policy(network, binding("a,b,c,min(a,b)", "x,y,z", "stay"), {"command": "made up"})
    for file in (tmp_path / "p.safetensors", tmp_path / "p.onnx"):
        save_policy(policy, file)
        loaded = load_policy(file)
        assert (loaded.binding, loaded.provenance) == (policy.binding, policy.provenance)
        assert np.array_equal(scores(file), network.scores(INPUTS).values)
    assert scores(file) == pytest.approx(runtimes_scores(file), abs=1e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("opset", [13, 20])
@pytest.mark.parametrize(
    "activation",
    [
        nn.ReLU(),
        nn.Tanh(),
        nn.Sigmoid(),
        nn.LeakyReLU(0.2),
        nn.ELU(),
        nn.SELU(),
        nn.SiLU(),
        nn.GELU(),
        nn.Softplus(),
    ],
    ids=repr,
)
def test_what_torch_exports(tmp_path, activation, opset):
    torch.manual_seed(0)
    net = nn.Sequential(
        nn.Flatten(),
        nn.Linear(4, 8),
        activation,
        nn.Linear(8, 8, bias=False),
        activation,
        nn.Linear(8, 3),
    )
    file, batch = tmp_path / "net.onnx", torch.from_numpy(INPUTS)
    torch.onnx.export(net, (batch[:1],), file, dynamo=False, opset_version=opset)
    read_as_layers = type(load_policy(file).network) is secateur.Network
    assert read_as_layers == (opset == 20 or not isinstance(activation, nn.GELU))
    assert scores(file) == pytest.approx(net(batch).detach().numpy(), abs=1e-5)


def test_matmul_add_and_a_final_softmax(tmp_path):
    random, node = np.random.default_rng(1), helper.make_node
    nodes = [
        node("MatMul", ["x", "w"], ["product"]),
        node("Add", ["b", "product"], ["sum"]),
        node("Relu", ["sum"], ["hidden"]),
        node("Gemm", ["hidden", "v", "c"], ["logits"], alpha=0.5, beta=2.0),
        node("Softmax", ["logits"], ["y"]),
    ]
    shapes = {"w": (4, 6), "b": 6, "v": (6, 3), "c": 3}
    file = save_graph(
        tmp_path / "n.onnx", nodes, **{k: random.normal(size=s) for k, s in shapes.items()}
    )
    chances = torch.softmax(torch.from_numpy(scores(file)), 1).numpy()
    assert chances == pytest.approx(runtimes_scores(file), abs=1e-5)


@pytest.mark.parametrize(
    "last",
    [
        helper.make_node("Sin", ["h"], ["y"]),
        helper.make_node("Add", ["h", "x"], ["y"]),
    ],
)
def test_any_other_graph_goes_to_onnx_runtime(tmp_path, last):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["h"]), last]
    file = save_graph(tmp_path / "n.onnx", nodes, w=np.tri(4))
    assert scores(file, 4) == pytest.approx(runtimes_scores(file))


def test_a_graph_that_samples_is_refused(tmp_path):
    nodes = [helper.make_node("RandomNormalLike", ["x"], ["y"])]
    with pytest.raises(UnsupportedError, match="samples its action"):
        load_policy(save_graph(tmp_path / "n.onnx", nodes))


@pytest.mark.parametrize("suffix", [".safetensors", ".onnx"])
def test_a_damaged_or_missing_file_is_named(tmp_path, suffix):
    save_policy(grid_policy(), file := tmp_path / f"p{suffix}")
    for data in (file.read_bytes()[:300], b"", b"not a policy"):
        file.write_bytes(data)
        with pytest.raises(InputError, match=f"p{suffix} is damaged"):
            load_policy(file)
    with pytest.raises(InputError, match=f"Did you mean p{suffix}"):
        load_policy(tmp_path / f"pp{suffix}")


def version_one(file, version=1):
    """The format as docs/policies.md gives it, written without the code under test."""
    header = {
        "format_version": version,
        "layers": [{"activation": "identity", "alpha": 0.0}],
        "binding": {
            "format_version": 1,
            "features": ["s"],
            "actions": ["a", "b"],
            "disabled": None,
        },
        "provenance": {},
    }
    tensors = {"layer1.weight": np.float32([[1], [2]]), "layer1.bias": np.float32([3, 4])}
    save_file(tensors, file, {"secateur": json.dumps(header)})
    return file


def test_format_version_one_opens_and_a_later_one_asks_for_an_upgrade(tmp_path):
    policy = load_policy(version_one(tmp_path / "p.safetensors"))
    assert policy.network.scores(np.float32([[10]])).values.tolist() == [[13, 24]]
    assert policy.binding == binding("s", "a,b")
    with pytest.raises(InputError, match="Upgrade"):
        load_policy(version_one(tmp_path / "p.safetensors", version=2))


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    before = version_one(file := tmp_path / "p.safetensors").read_bytes()

    def full_disk(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(InputError, match="No space left"):
        secateur.save_policy(grid_policy(), file)
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], before)


def test_a_second_softmax_changes_the_chances(tmp_path):
    steps = [("MatMul", "xw", "h"), ("Softmax", "h", "p"), ("LogSoftmax", "p", "y")]
    file = save_graph(tmp_path / "n.onnx", [helper.make_node(*s) for s in steps], w=np.tri(4))
    chances = torch.softmax(torch.from_numpy(scores(file, 4)), 1).numpy()
    assert chances == pytest.approx(np.exp(runtimes_scores(file)), abs=1e-5)


def test_weights_and_inputs_are_found_behind_other_nodes_and_in_branches(tmp_path):
    def graph(name, first, keep):
        node = helper.make_node
        inside = [node("Mul", "xk", "u"), node("MatMul", "ui", "h"), node("Sin", "h", "s")]
        end = [helper.make_tensor_value_info("s", onnx.TensorProto.FLOAT, None)]
        branch = helper.make_graph(inside, "branch", [], end)
        nodes = [node("Transpose", "w", "t"), node("Identity", "t", "i")]
        nodes.append(node("Constant", [], "c", value=numpy_helper.from_array(np.array(True))))
        nodes.append(node("If", "c", "y", then_branch=branch, else_branch=branch))
        return save_graph(tmp_path / name, nodes, w=first, k=keep)

    weights = np.float32(np.tri(3, 4))
    network = load_policy(graph("n.onnx", weights, np.ones(4))).network.fitted(4, 3)
    assert [layer.weights.tolist() for layer in network.layers] == [weights.tolist()]
    network = network.with_weights({0: weights[::-1]}).without_inputs({1: 0})
    save_policy(Policy(network), tmp_path / "cut.onnx")
    expected = runtimes_scores(graph("expected.onnx", weights[::-1], [1, 0, 1, 1]))
    assert runtimes_scores(tmp_path / "cut.onnx") == pytest.approx(expected)


def test_weights_in_a_folder_below_count_as_an_input(tmp_path):
    file = save_graph(tmp_path / "n.onnx", [helper.make_node("MatMul", "xw", "y")], w=np.tri(4))
    (tmp_path / "below").mkdir()
    outside = {"save_as_external_data": True, "location": "below/w", "size_threshold": 0}
    onnx.save(onnx.load(file), file, **outside)
    assert list(file_digests({"policy": file})) == [str(file), str(tmp_path / "below/w")]
