"""The slips of a first day, and what each is told."""

import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import onnx
import pytest
from samples import GRID, grid_policy, table_policy

import secateur
from secateur import InputError
from secateur.api.reporting import _public
from secateur.cli import main
from secateur.report.blocks import Line, Lines
from secateur.report.interactive import specification
from secateur.report.views.checks import VIEW

DRONE = """mdp
const double p = 0.2;
module drone
  x : [0..4] init 0;
  down : bool init false;
  [fly] x<4 & !down -> 1-p : (x'=x+1) + p : (down'=true);
endmodule
label "goal" = x=4;
rewards "time"
  [fly] true : 1;
endrewards
"""
GOAL = 'P=? [ F "goal" ]'
OWN_MODULE = """
import gymnasium
import numpy as np

lake = "gymnasium.envs.toy_text.frozen_lake:FrozenLakeEnv"
gymnasium.register("Puddle-v0", lake, kwargs={"desc": ["SG"], "is_slippery": False})

def rightwards(**keywords):
    return lambda seen: np.tile(np.float32([0, 0, 1, 0]), (len(seen), 1))
"""


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    """As for the installed command, the current folder is not on the path."""
    (tmp_path / "first_day.py").write_text(OWN_MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each])
    monkeypatch.setattr(sys, "path_importer_cache", {})
    yield
    sys.modules.pop("first_day", None)
    gymnasium.registry.pop("Puddle-v0", None)


@pytest.mark.parametrize(
    ("right", "wrong", "advice"),
    [
        ("mdp", "MDP", "lower case"),
        ("endmodule", "endmodule;", "No ; follows"),
        ("endmodule", "end module", "one word"),
        ("endmodule", "", "Is endmodule missing"),
        ("module drone", "module drone {", "no braces"),
        ("module drone", "module", "module NAME"),
        ("const double p", "p", "A constant looks like"),
        ("const double", "const float", "A constant looks like"),
        ("const double", "const", "Declare it as const double"),
        ("[0..4]", "[0,4]", "A variable looks like"),
        ("x : [", "x = [", "A variable looks like"),
        ("init false", "init 0", "Write true or false"),
        ("[fly] x<4", "fly: x<4", "A command looks like"),
        ("(x'=x+1)", "x'=x+1", "A command looks like"),
        ("(x'=x+1)", "(x'=x+1 & down'=false)", "A command looks like"),
        ("(x'=x+1)", "(x\u2019=x+1)", "A prime is"),
        ("1-p :", "80% :", "from 0 to 1"),
        ("x<4 &", "0<x<4 &", "do not chain"),
        ("x<4 &", "x<>4 &", "Inequality is !="),
        ("x<4 & !down", "!down & x=>1", "At least is written >="),
        ("!down", "not down", "Negation is !"),
        ("1-p :", "if x<2 then", "There is no if"),
        ('label "goal"', "label goal", "A label looks like"),
        ('label "goal"', "label 'goal'", "Quotes are double"),
        ("true : 1", "true -> 1", "Rewards look like"),
    ],
)
def test_a_slip_in_a_model_is_told_the_right_form(write, right, wrong, advice):
    with pytest.raises(InputError, match=advice):
        secateur.inspect(write(DRONE.replace(right, wrong)))


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('P [ F "goal" ]', "A property looks like"),
        ('P=? [ eventually "goal" ]', "A property looks like"),
        ("P=? [ F 'goal' ]", "Quotes are double"),
        ("R{time}=? [ C ]", '"time", in quotes'),
        ("goal", "That is a label"),
        ("drone.props", "--properties"),
    ],
)
def test_a_slip_in_a_property_is_told_the_right_form(write, text, advice):
    with pytest.raises(InputError, match=advice):
        secateur.check(write(DRONE), property=text)


def test_an_environment_is_registered_by_a_module_in_the_current_folder(own_folder):
    result = secateur.check("gym:first_day:Puddle-v0", property='Pmax=? [ X "goal" ]')
    assert result.results[0].value == 1


@pytest.mark.parametrize(
    ("policy", "advice"),
    [
        ("first_day.py:rightwards", "as first_day:rightwards"),
        ("agents/first_day.py", "as first_day:factory"),
        ("first_day:rightward", "Did you mean rightwards"),
        ("second_day:rightwards", "in the current folder"),
    ],
)
def test_a_misnamed_factory_is_told_what_is_wrong(own_folder, policy, advice):
    with pytest.raises(InputError, match=advice):
        secateur.check("gym:FrozenLake-v1", policy, GOAL)


def test_inspect_takes_a_factory_and_a_bare_id(own_folder):
    assert secateur.inspect("first_day:rightwards").policy["name"] == "first_day:rightwards"
    assert secateur.inspect("FrozenLake-v1").model["formulas"] == [
        *("reward", "truncated", "row", "col")
    ]


def test_inspect_names_the_game_of_an_onnx_agent(tmp_path):
    secateur.save_policy(table_policy(["go"] * 4, ["go", "wait"]), file := tmp_path / "a.onnx")
    onnx.helper.set_model_props(graph := onnx.load(file), {"secateur.game": "ALE/Boxing-v5"})
    onnx.save(graph, file)
    assert secateur.inspect(file).agent["game"] == "ALE/Boxing-v5"


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("check FrozenLake-v1 --policy a.zip --property true", "gym:ID"),
        ("train FrozenLake-v1 --out a.onnx", "gym:FrozenLake-v1"),
        ("check gym:Pnog --property true", "ALE/Pong-v5"),
        ("inspect ALE/Pong-v5", "explain lists"),
        ("inspect tree.json", "explain --policy"),
        ("inspect table.parquet", "explain --table"),
    ],
)
def test_a_thing_of_another_kind_is_told_where_it_goes(capsys, line, advice):
    assert main(line.split()) == 2
    assert advice in capsys.readouterr().err


@pytest.mark.parametrize(
    ("stray", "advice"), [("a.onnx", "follows --policy"), ("--polcy=a", "Did you mean --policy")]
)
def test_a_stray_word_is_told_its_likely_cause(capsys, stray, advice):
    with pytest.raises(SystemExit, match="2"):
        main(["check", "a.prism", stray])
    assert advice in capsys.readouterr().err


def test_a_vector_of_environments_and_a_method_are_told_what_to_give():
    class Agent:
        policy_class = None

        def predict(self, seen):
            return np.zeros(len(seen)), None

    with pytest.raises(InputError, match=r"envs\[0\]"):
        secateur.check(gymnasium.make_vec("FrozenLake-v1", 2), property=GOAL)
    with pytest.raises(InputError, match="the Stable-Baselines3 model itself"):
        secateur.check("gym:FrozenLake-v1", Agent().predict, GOAL)


def test_ctrl_c_says_how_to_continue(monkeypatch):
    def interrupted(**_):
        raise KeyboardInterrupt

    monkeypatch.setitem(vars(secateur), "prune", interrupted)
    with pytest.raises(KeyboardInterrupt, match="continues from sweep"):
        main(["prune", "a.prism", "--policy", "a.onnx", "--resume", "sweep"])


@pytest.mark.parametrize(
    "pairs", [["hub_token=s3cr3t", "tokens=many"], {"hub_token": "s3cr3t", "tokens": "many"}]
)
def test_a_report_keeps_a_factorys_secret(own_folder, tmp_path, pairs):
    page = tmp_path / "page.html"
    secateur.inspect("first_day:rightwards", policy_arg=pairs, report=page)
    text = page.read_text()
    assert "s3cr3t" not in text
    assert "tokens=many" in text


def test_a_report_does_not_name_the_cluster():
    assert _public({"model": "a.prism", "cluster": "127.0.0.1:8786"}) == {"model": "a.prism"}


def test_a_policy_over_rows_and_columns_can_be_simulated():
    down_then_right = secateur.Layer(np.array([[0], [-2], [0], [0]]), np.array([-1, 1, 0, -1]))
    binding = secateur.Binding(["row"], ["left", "down", "right", "up"])
    policy = secateur.Policy(secateur.Network((down_then_right,)), binding)
    lake = {"desc": ["SH", "FG"], "is_slippery": False}
    result = secateur.check("FrozenLake-v1", policy, measure="ever col=1 & row=1", const=lake)
    assert result.results[0].estimate == 1


def test_diff_gives_an_observation_one_row(capsys, own_folder):
    for name, action in (("right", 2), ("left", 0)):
        layer = secateur.Layer(np.zeros((4, 1)), np.eye(4)[action])
        binding = secateur.Binding(["s"], ["left", "down", "right", "up"])
        secateur.save_policy(secateur.Policy(secateur.Network((layer,)), binding), f"{name}.onnx")
    line = "diff gym:FrozenLake-v1 --const desc=[SG] --horizon 2"
    line += " --policy right.onnx --against left.onnx"
    assert main([*line.split(), "--property", GOAL]) == 0
    rows = [each.split() for each in capsys.readouterr().out.splitlines()]
    assert [f"{(2 / 3) ** 2 - 1:.6g}", "right", "left", "s=0"] in rows


def test_a_chart_does_not_magnify_the_solvers_error():
    chart = Lines("goal", "steps", "value", [Line("checked", [0, 1], [0.49, 0.489999998])], {})
    low, high = specification(chart)["layout"]["yaxis"]["range"]
    assert high - low > 0.01


def test_an_infinite_reward_has_no_chart(write):
    model = write("dtmc module m x:bool; [] true -> true; endmodule rewards true:1; endrewards")
    result = secateur.check(model, None, ["R=? [ F x ]", "P=? [ F x ]"])
    assert [chart.title for chart in VIEW.charts(result)] == ["Values from 0 to 1"]


@pytest.mark.parametrize("command", ["prune --amounts 1", "shrink --budget 1", "distill"])
def test_no_command_replaces_the_policy_that_it_reads(command, write, tmp_path, capsys):
    secateur.save_policy(grid_policy(), file := tmp_path / "only.safetensors")
    (alias := tmp_path / "alias.safetensors").symlink_to(file)
    before, line = file.read_bytes(), [*command.split(), str(write(GRID)), "--property", GOAL]
    assert main([*line, "--policy", str(file), "--out", str(alias)]) == 2
    assert "this command reads it" in capsys.readouterr().err
    assert file.read_bytes() == before


def test_an_export_replaces_neither_the_properties_nor_the_users_code(write, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    secateur.save_policy(grid_policy(), weights := tmp_path / "grid.safetensors")
    (wanted := tmp_path / "wanted.txt").write_text(GOAL)
    (factory := tmp_path / "makes_it.py").write_text("from helps_it import make")
    (helper := tmp_path / "helps_it.py").write_text("make = lambda file, other: file")
    given = {"policy_arg": {"file": weights, "other": None}, "properties": wanted}
    outputs = [{"export": helper}, {"export": {factory}}, {"export": wanted}, {"out": weights}]
    for output in outputs * 2:
        with pytest.raises(secateur.InputError, match="this command reads it"):
            secateur.distill(write(GRID), "makes_it:make", **given, **output)


@pytest.mark.parametrize("command", ["prune --amounts 1", "shrink --budget 1", "distill"])
def test_no_command_replaces_the_file_that_a_factory_gives(
    command, write, tmp_path, monkeypatch, capsys
):
    secateur.save_policy(grid_policy(), file := tmp_path / "only.safetensors")
    monkeypatch.setitem(sys.modules, "gives_it", SimpleNamespace(make=lambda: file))
    before, line = file.read_bytes(), [*command.split(), str(write(GRID)), "--property", GOAL]
    assert main([*line, "--policy", "gives_it:make", "--out", str(file)]) == 2
    assert "this command reads it" in capsys.readouterr().err
    assert file.read_bytes() == before


@pytest.mark.parametrize("name", ["state.safetensors", "State.safetensors"])
def test_a_rainbow_agent_does_not_replace_its_checkpoint(name, tmp_path):
    with pytest.raises(secateur.InputError, match="--resume keeps the run there"):
        secateur.train("ALE/Pong-v5", "rainbow", steps=8, resume=tmp_path, out=tmp_path / name)


def test_an_explanation_does_not_replace_the_tree_that_it_explains(tmp_path):
    secateur.save_policy(grid_policy(), file := tmp_path / "tree.safetensors")
    with pytest.raises(secateur.InputError, match="this command reads it"):
        secateur.explain("CartPole-v1", file, out=tmp_path)
