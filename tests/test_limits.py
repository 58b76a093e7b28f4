"""Each limit, from the command line, in one process that has a cap on its memory and time."""

import io
import json
import pickle
import re
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from onnx import TensorProto, helper
from samples import GRID, grid_policy

import secateur
from secateur import InputError, LimitError, limits
from secateur.errors import Source
from secateur.prism.reader import read_program
from secateur.prism.writer import write as as_prism

MEMORY, SECONDS, PROMPTLY = 2**30, 150, 15
DEEPEST = limits.NESTING.most
FLIP = "0.5:(x'=mod(x+1,32)) + 0.5:(x'=0)"


class Ran(NamedTuple):
    status: int
    out: str
    error: str
    seconds: float


def model(guard="true", more="", update=FLIP, copies=1):
    return f"dtmc module m x : [0..31]; {f'[] {guard} -> {update};' * copies} endmodule {more}"


def doubling(times):
    return "formula f0 = x;" + "".join(f"formula f{k + 1} = f{k} + f{k};" for k in range(times))


def renamed(copies):
    return "".join(f"module m{k} = m [x=x{k}] endmodule " for k in range(copies))


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def bomb(name, claims=None):
    """A zip whose one member is 2 GiB of zeros, as one deflated block of 1 MiB over and over."""
    deflater = zlib.compressobj(wbits=-15)
    block = deflater.compress(bytes(2**20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    content = bytearray(zipped({name: block * 2048 + deflater.flush()}, zipfile.ZIP_STORED))
    for method_at in (8, content.rindex(b"PK\x01\x02") + 10):
        struct.pack_into("<H", content, method_at, zipfile.ZIP_DEFLATED)
        struct.pack_into("<I", content, method_at + 14, claims or 2**31)
    return bytes(content)


def saved(stored):
    torch.save(stored, stream := io.BytesIO())
    return stream.getvalue()


def linear():
    return {"action_net.weight": torch.zeros(3, 2), "action_net.bias": torch.zeros(3)}


def agent(weights=None, shape=(2,), padding=b"", method=zipfile.ZIP_DEFLATED):
    """As little of a Stable-Baselines3 zip as can be read."""
    data = {
        "policy_class": {"__module__": "stable_baselines3.common.policies"},
        "observation_space": {":type:": "<class 'Box'>", "_shape": shape},
        "action_space": {":type:": "<class 'spaces.Discrete'>", "n": 3},
    }
    members = {"data": json.dumps(data), "policy.pth": weights or saved(linear()), "more": padding}
    return zipped(members, method)


def graph(nodes, tensors):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    return helper.make_model(helper.make_graph(nodes, "g", [x], [y], tensors)).SerializeToString()


def external(name):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[1], data_location=1)
    tensor.external_data.add(key="location", value="weights.data")
    return tensor


def repeated(times):
    stored = linear()
    for _ in range(times):
        stored = {"a": stored, "b": stored}
    return stored


class Hollow:
    """Pickles as an array of 80 GB, with no data."""

    def __reduce__(self):
        return np.ndarray, ((10**10,),)


def check(text, property="true", *more):
    return ["check", (".prism", text), "--property", property, *more]


def ltl(path):
    return check(model(), f"P=? [ {path} ]")


def inspect(suffix, content, *more):
    return ["inspect", (suffix, content), *more]


def on_grid(command, property, *more):
    return [command, (".prism", GRID), "--policy", "grid.onnx", "--property", property, *more]


GIGANTIC = onnx.numpy_helper.from_array(np.array([2**20, 2**20]), "shape")
SHARED = "".join(f"formula g{k} = x={k};" for k in range(1000))
GOAL = "Pmax=? [ F x=4 ]"
THIRDS = "1/3:(x'=1) + 2/3:(x'=2)"
TRAIN = ["train", (".prism", GRID), "--algo", "dqn", "--property", GOAL, "--out", "trained.onnx"]
SIMULATE = ["check", "MountainCar-v0", "--policy", (".zip", agent()), "--measure", "return"]

# An argument that is (suffix, content) stands for a file. Each case has its limit and its amount.
PAST_THE_DEFAULT = {
    "a large file": ("file-size", "3 GiB", ["check", "large.prism"]),
    "an endless model": ("file-size", "65 MiB or more", ["check", "/dev/zero"]),
    "endless properties": (
        "file-size",
        "65 MiB or more",
        check(model(), "true", "--properties", "/dev/zero"),
    ),
    "an endless binding": (
        "file-size",
        "65 MiB or more",
        check(model(), "true", "--binding", "/dev/zero"),
    ),
    "prefixes": ("nesting", ":1:5032: .* 5,001", check(model("!" * 6000 + "true"))),
    "a long sum": ("nesting", "5,001", check(model("x+" * 6000 + "x>0"))),
    "calls": ("nesting", "5,001", check(model(), "floor(" * 6000 + "x" + ")" * 6000)),
    "a chain of constants": (
        "nesting",
        "5,001",
        check(model("c0>0", "".join(f"const c{k}=c{k + 1};" for k in range(5100)))),
    ),
    "formulas that are each resolved before": (
        "nesting",
        "5,002",
        check(model("a & b", f"formula a = {'!' * 3000}x=0; formula b = {'!' * 1998}a;")),
    ),
    "doubling formulas": ("expression-size", "1,048,575", check(model("f60>0", doubling(60)))),
    "doubling properties": (
        "expression-size",
        r"1,\d{3},\d{3}",
        check(
            *(model(), "p60", "--properties"),
            (
                ".props",
                '"p0": x=0;' + "".join(f'"p{k + 1}": P>0 ["p{k}" U "p{k}"];' for k in range(60)),
            ),
        ),
    ),
    "many uses of a formula": (
        "model-size",
        r"52,4\d\d,\d{3}",
        check(model("f18>0", doubling(18), copies=100)),
    ),
    "many properties that use one": (
        "model-size",
        "10,485,780",
        check(model(more=doubling(18)), "f18>0", *["--property", "f18>0"] * 19),
    ),
    "copies of a module": (
        "renaming-size",
        "1,001,000",
        check(model(more=SHARED + renamed(2000))),
    ),
    "an init block": (
        "initial-values",
        "4,294,967,296",
        check("dtmc module m x : int; endmodule init x=0 endinit"),
    ),
    "many goals": ("ltl-size", "60", ltl("&".join(f"(F x={k})" for k in range(30)))),
    "a long delay": ("ltl-size", "44", ltl("G (x=1 => (F=40 x=2))")),
    "doubling by <=>": ("ltl-length", "251", ltl("<=>".join(["(X x=1)"] * 40))),
    "doubling by W": ("ltl-length", "251", ltl("(x=1 W " * 9 + "x=2" + ")" * 9)),
    "a long path formula": ("ltl-length", "251", ltl("X " * 4000 + "x=1")),
    "a step bound": ("ltl-steps", "5,000", ltl("X (F<=5000 x=1)")),
    "fractions": (
        "exact-steps",
        "1,000,000,000",
        check(model("x=0", update=THIRDS), "P<1/3 [ F<=1000000000 x=1 ]"),
    ),
    "diff": (
        "path-steps",
        "200,000",
        on_grid("diff", "P=? [F<=200000 x=4]", "--against", "grid.onnx"),
    ),
    "a sweep": (
        "points",
        r"1,000,\d{3},\d{3}",
        on_grid("prune", "true", "--method", "l1", "--amounts", "0:1:1e-9"),
    ),
    "a wide network": (
        "weights",
        "20,000,000,000",
        [*TRAIN, "--hidden", "100000,100000"],
    ),
    "rollouts": (
        "rollout-steps",
        "1,000,000,000",
        [*SIMULATE, "--episodes", "1000000", "--max-steps", "1000"],
    ),
    "a zip bomb": ("unpacked-size", "2 GiB", inspect(".zip", bomb("policy.pth"))),
    "one inside a zip": ("unpacked-size", "2 GiB", inspect(".zip", agent(bomb("a/data.pkl")))),
    "one as a state dict": ("unpacked-size", "2 GiB", inspect(".pt", bomb("a/data.pkl"))),
    "a view": (
        "unpacked-size",
        "4 TiB",
        inspect(".pt", saved({"weight": torch.zeros(1).expand(2**20, 2**20)})),
    ),
    "shared dictionaries": ("unpacked-size", "TiB", inspect(".pt", saved(repeated(40)))),
    "a wide observation": ("unpacked-size", "200 GiB", inspect(".zip", agent(shape=[2**30]))),
    "external data": (
        "unpacked-size",
        "6 GiB",
        inspect(".onnx", graph([], [external("a"), external("b")])),
    ),
    "a computed tensor": (
        "unpacked-size",
        "4 TiB",
        inspect(
            ".onnx", graph([helper.make_node("ConstantOfShape", ["shape"], ["y"])], [GIGANTIC])
        ),
    ),
    "large statistics": (
        "unpacked-size",
        "3 GiB",
        inspect(".zip", agent(), "--normalize", "large.prism"),
    ),
}

# Each is refused with the flag at the first amount, and works with it at the second.
RAISED = {
    "file-size": (len(model()) - 1, len(model()), check(model())),
    "json-size": (100, "1K", inspect(".zip", agent())),
    "unpacked-size": (10**6, "1M", inspect(".zip", agent(padding=bytes(10**6)))),
    "nesting": (6, 7, check(model("f", "formula f = !!!!!(x=1);"))),
    "expression-size": (16, 17, check(model("f3>0", doubling(3)))),
    "model-size": (100, 1000, check(model("f6>0", doubling(6)))),
    "renaming-size": (10, 100, check(model("false", renamed(2)))),
    "initial-values": (31, 32, check(model(more="init x=0 endinit"))),
    "ltl-size": (3, 4, ltl("(F x=1) & (F x=2)")),
    "ltl-length": (2, 3, ltl("X X x=1")),
    "ltl-steps": (6, 7, ltl("X (F<=7 x=1)")),
    "exact-steps": (4, 5, check(model("x=0", update=THIRDS), "P<=1/3 [ F<=5 x=1 ]")),
    "path-steps": (8, 9, on_grid("diff", "P=? [ F<=9 x=4 ]", "--against", "grid.onnx")),
    "points": (2, 3, on_grid("prune", "true", "--method", "l1", "--amounts", "0,0.5,1")),
    "weights": (15, 16, [*TRAIN, "--hidden", "4", "--steps", "8"]),
    "rollout-steps": (9, 10, [*SIMULATE, "--episodes", "2", "--max-steps", "5"]),
}

DAMAGED = {
    "a zip that claims less": inspect(".zip", bomb("policy.pth", claims=100)),
    "a state dict that claims less": inspect(".pt", bomb("a/data.pkl", claims=100)),
    "bzip2, which cannot be stopped early": inspect(".zip", agent(method=zipfile.ZIP_BZIP2)),
    "a pickle's memo": inspect(".zip", agent(), "--normalize", (".pkl", b"Nr\xff\xff\xff\x7f.")),
    "a pickle's array": inspect(".zip", agent(), "--normalize", (".pkl", pickle.dumps(Hollow()))),
}

# As deep as the limit can be raised, with the value that each must give.
DEEP = {
    "a guard": (check(model("x=1=>" * (DEEPEST - 1) + "true"), "P=? [ X x=1 ]"), 0.5),
    "fractions": (
        check(model(update=f"0.1{'+0*x' * (DEEPEST - 1)}:(x'=1) + 0.9:true"), "P<=0.1 [ X x=1 ]"),
        True,
    ),
    "an init block": (check(model(more=f"init {'!' * (DEEPEST - 2)}x=3 endinit"), "x"), 3),
    "inside LTL": (ltl(f"X X {'!' * (DEEPEST - 4)}x=2"), 0.25),
    "queries": (
        check(model(), "P>0 [ X " * (DEEPEST // 2 - 1) + "x=0" + "]" * (DEEPEST // 2 - 1)),
        True,
    ),
    "two operations a level": (
        check(
            model(more="init x<2 endinit"),
            "round(" * (DEEPEST - 1) + "filter(max, x)" + ")" * (DEEPEST - 1),
        ),
        31,
    ),
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """What each command did, by its case."""
    folder = tmp_path_factory.mktemp("limits")
    secateur.save_policy(grid_policy(), folder / "grid.onnx")
    for name in ("large.prism", "weights.data"):
        with (folder / name).open("wb") as file:
            file.truncate(3 * 2**30)

    def spelt(argument):
        if isinstance(argument, str):
            return argument
        suffix, content = argument
        path = folder / f"{len(list(folder.iterdir()))}{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path.name

    commands = {("past", case): each[2] for case, each in PAST_THE_DEFAULT.items()}
    commands |= {("damaged", case): each for case, each in DAMAGED.items()}
    for case, (arguments, _) in DEEP.items():
        commands["deep", case] = [*arguments, "--json", "--limit", f"nesting={DEEPEST}"]
    for name, (low, high, arguments) in RAISED.items():
        commands["low", name] = [*arguments, "--limit", f"{name}={low}"]
        commands["high", name] = [*arguments, "--limit", f"{name}={high}"]
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("capped.py"), str(MEMORY)],
        input=json.dumps([list(map(spelt, each)) for each in commands.values()]),
        capture_output=True,
        text=True,
        cwd=folder,
        timeout=SECONDS,
    )
    lines = done.stdout.splitlines()
    assert done.returncode == 0, (list(commands)[len(lines) :][:1], done.stderr[-2000:])
    return {case: Ran(*json.loads(line)) for case, line in zip(commands, lines, strict=True)}


@pytest.mark.parametrize("case", PAST_THE_DEFAULT)
def test_past_a_limit_a_command_says_how_far_and_names_the_flag(ran, case):
    (name, amount, _), found = PAST_THE_DEFAULT[case], ran["past", case]
    assert found.status == 3, found.error
    assert re.search(amount, found.error.partition("The limit is")[0]), found.error
    assert f"--limit {name}=N raises it" in found.error
    assert found.seconds < PROMPTLY


@pytest.mark.parametrize("name", RAISED)
def test_the_flag_moves_the_limit(ran, name):
    assert (ran["low", name].status, ran["high", name].status) == (3, 0), ran["high", name].error
    assert f"--limit {name}=N" in ran["low", name].error


@pytest.mark.parametrize("case", DAMAGED)
def test_a_false_header_is_damage_and_takes_no_memory(ran, case):
    assert ran["damaged", case].status == 2
    assert re.search("is damaged|is not a VecNormalize file: .", ran["damaged", case].error)
    assert "allocate" not in ran["damaged", case].error


@pytest.mark.parametrize("case", DEEP)
def test_the_deepest_input_works(ran, case):
    assert ran["deep", case].status == 0, ran["deep", case].error
    assert json.loads(ran["deep", case].out)["results"][0]["value"] == DEEP[case][1]


def test_the_deepest_expression_is_written_back():
    program = read_program(Source("deep", model(more=f'label "l" = {"!" * 4999}x=1;')), {})
    with limits.deep_nesting():
        assert as_prism(program.labels["l"], program) == "(!" * 4999 + "(x=1)" + ")" * 4999


def test_nesting_cannot_be_raised_to_where_the_stack_would_overflow(value):
    with pytest.raises(InputError, match="nesting is a number from 1 to"):
        value(model(), "true", limit={"nesting": 10**6})


def test_features_count_together(write):
    features = {"features": "f9,f9", "limit": {"model-size": 2000}}
    with pytest.raises(LimitError, match=r"(?s)2,046 .*model-size"):
        secateur.check(write(GRID + doubling(9)), grid_policy(), "true", **features)


def test_a_table_counts_its_values_however_well_they_pack(tmp_path):
    pq.write_table(pa.table({"zeros": np.zeros(2**20)}), path := tmp_path / "table.parquet")
    with limits.limited({"table-size": "7M"}), pytest.raises(LimitError, match=r"8 MiB.*table-s"):
        secateur.load_table(path)
    with limits.limited({"table-size": "8M"}), pytest.raises(InputError, match="no header"):
        secateur.load_table(path)


def test_a_stored_tree_has_a_limit_too():
    with limits.limited({"json-size": "2M"}), pytest.raises(LimitError, match=r"3 MiB.*json-size"):
        secateur.load_tree("/dev/zero")


def test_a_tower_of_powers_is_refused_without_being_worked_out(value):
    with pytest.raises(InputError, match=r"below 2\^53"):
        value(model("x<N", f"const N = {'2^(' * 100}2{')' * 100};"), "true")


def test_wide_input_is_not_deep(value):
    wide = range(6000)
    guard = "|".join(f"x={k}" for k in wide) + f" & max({','.join(f'x+{k}' for k in wide)})>0"
    assert value(model(guard), "P=? [ X x=1 ]") == 0.5


def test_an_init_block_over_many_variables_is_read_once(value):
    names = [f"v{k}" for k in range(1000)]
    text = "".join(f"global {name} : [0..3];" for name in names)
    text += f"init x=0 & {' & '.join(f'{name}=2' for name in names)} endinit"
    assert value(model(more=text), "v999", limit={"model-size": 10_000}) == 2


def test_the_docs_list_every_limit():
    table = (Path(__file__).parents[1] / "docs" / "limits.md").read_text()
    names = {each.name for each in vars(limits).values() if isinstance(each, limits.Limit)}
    assert set(re.findall(r"^\| `([a-z-]+)` \|", table, re.MULTILINE)) == names
