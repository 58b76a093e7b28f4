"""The default recipe of `explain` on the real emulator, with an agent whose cause is known."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from players import BALL, Chaser, Cycler

import secateur
from secateur import InputError
from secateur.cli import main
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.policies.tree import LEAF, Tree
from secateur.report.scenes import step_figure
from secateur.surrogate.growing import Grower
from secateur.surrogate.rollouts import play
from secateur.surrogate.sketches import Bins, leaves_of, subtrees
from secateur.surrogate.small.columns import Column
from secateur.surrogate.small.reasons import Reasoner

PONG = "ALE/Pong-v5"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    out = tmp_path_factory.mktemp("small")
    options = {"episodes": 6, "max_steps": 400, "leaves": 8, "name": {"white1": "ball"}}
    return secateur.explain(PONG, Chaser(), out=out, **options), out


def test_an_agent_that_follows_the_ball_is_explained_by_the_ball_and_the_paddle_alone(small):
    result, _ = small
    assert {each.name for each in result.objects} == {"ball", "player"}
    assert result.objects[0].feature == "ball.dy"
    assert result.leaves <= 8
    assert result.fidelity.unseen > 0.95
    assert result.fidelity.changes > 0.9
    test = result.edit_test
    assert test.top.action_changed > 2 * test.other_sprite.action_changed
    assert test.top.score_change > test.other_object.score_change


def test_a_path_leaves_out_a_test_that_a_later_one_implies():
    children = np.array([[1, 2], [LEAF, LEAF], [3, 4], [LEAF, LEAF], [LEAF, LEAF]])
    counts = np.array([[2, 1], [1, 0], [1, 1], [1, 0], [0, 1]])
    tree = Tree(children, np.zeros(5, int), np.array([1.0, 0, 5, 0, 0]), counts)
    data = SimpleNamespace(
        columns=[Column("x", ("x",), "x is {}")],
        features=np.array([[9], [3]], np.float32),
        actions=("stay", "go"),
        action=[1, 0],
        row=lambda episode, step: step,
        taken=lambda actions, rows: actions,
    )
    paths = [Reasoner(data, tree).why(0, step).path for step in (0, 1)]
    assert paths == [("x is more than 5",), ("x is more than 1", "x is at most 5")]


def test_labels_of_objects_that_touch_do_not_cover_each_other():
    objects = [(f"alien{k}", (70 + k, 3, 78 + k, 12), 0.1 * k + 0.1) for k in range(4)]
    why = SimpleNamespace(episode=0, step=0, agent_action="a", tree_action="a", path=())
    screen = np.zeros((210, 160, 3), np.uint8)
    still = SimpleNamespace(why=why, screen=screen, objects=objects, counterfactual=None)
    (figure := step_figure(still, "", "")).draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 4


def test_a_counterfactual_is_drawn_and_put_to_the_agent(small):
    result, confirmed = small[0], 0
    for step in (100, 130, 160, 190):
        why, found = result.step(5, step), result.counterfactual(5, step)
        assert why.base + sum(each.shapley for each in why.reasons) == pytest.approx(
            why.probability
        )
        assert found.tree_action != why.tree_action
        answer = Chaser().act(np.stack([found.frame] * 2)[None], ())[0].argmax()
        assert found.agent_action == result.table.actions[answer]
        confirmed += bool(found.confirmed)
        if found.name == "ball":
            (still,) = result.stills(result.reasoner, 5, [step])
            before, after = (
                np.argwhere((x[34:194] == BALL).all(axis=2)) for x in (still.screen, found.frame)
            )
            assert np.array_equal(after - before, [found.move[::-1]] * len(before))
    assert confirmed >= 2


def test_its_files_use_the_users_names_and_the_stored_tree_plays_alike(small):
    result, out = small
    assert json.loads((out / "result.json").read_text()) == json.loads(json.dumps(result.to_dict()))
    assert "px below player" in (out / "tree.txt").read_text()
    assert "white1" not in (out / "tree.txt").read_text() + (out / "result.json").read_text()
    for name in ("tree", "fidelity", "step"):
        assert np.asarray(Image.open(out / f"{name}.png")).std() > 10
    table = result.table
    player = CheckedAgent(secateur.load_tree(out / "tree.json"), "tree", table.actions)
    assert play(table.game, player, [5])[0].score == result.score.tree.mean


def test_a_stored_table_is_fitted_again_under_other_names(small, capsys):
    result, out = small
    command = ["explain", PONG, "--table", str(out / "table.parquet"), "--leaves", "8"]
    assert main([*command, "--policy", "players:Chaser", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads((out / "result.json").read_text())
    assert main([*command, "--name", "ball={puck}", "--last-action"]) == 0
    assert "{puck} is" in capsys.readouterr().out
    with pytest.raises(InputError, match="not the agent that played"):
        secateur.explain(PONG, Cycler("1"), table=result.table)
    with pytest.raises(InputError, match="recorded for --recipe small"):
        secateur.explain(PONG, table=result.table, recipe="paper")
    with pytest.raises(InputError, match="need the agent itself"):
        secateur.explain(PONG, table=result.table, goal="play")


def test_the_last_action_is_read_only_when_that_is_asked_for():
    table = secateur.explain(PONG, Cycler("0523"), episodes=3, max_steps=150, leaves=4).table
    without, given = (
        secateur.explain(PONG, table=table, leaves=4, last_action=each) for each in (False, True)
    )
    assert "last action" not in {each.name for each in without.objects}
    assert without.fidelity.all < 0.9 < given.fidelity.all


@pytest.mark.parametrize("name", ["table.parquet", "tree.json"])
def test_a_damaged_file_is_refused(small, tmp_path, name):
    whole = (small[1] / name).read_bytes()
    (tmp_path / name).write_bytes(whole.replace(b'"player"', b'"playerx"', 1)[: len(whole) - 9])
    with pytest.raises(InputError, match="damaged"):
        (secateur.load_tree if name == "tree.json" else secateur.load_table)(tmp_path / name)


def test_erasing_the_ball_costs_the_agent_its_score_and_erasing_the_opponent_does_not():
    options = {"episodes": 2, "max_steps": 500, "name": "white1=ball", "cut": "orange1,ball"}
    result = secateur.prune(PONG, Chaser(), method="feature", **options)
    ball, opponent = result.points
    assert (ball.feature, opponent.check) == ("ball", result.original)
    assert ball.results[0].estimate < result.original.results[0].estimate
    assert secateur.check(PONG, Chaser(), episodes=2, max_steps=500) == result.original


def prunings(sketch):
    """Every way to cut a tree back, with any action at each new leaf."""
    yield from (np.int32([[-1, action, 1]]) for action in range(3))
    if len(sketch) > 1:
        for lower in prunings(subtrees(sketch)[0]):
            for upper in prunings(subtrees(sketch)[1]):
                yield np.vstack(
                    [[[*sketch[0, :2], 1 + len(lower) + len(upper)]], lower, upper]
                ).astype(np.int32)


@pytest.mark.parametrize("seed", range(4))
def test_a_limit_on_leaves_keeps_the_best_part_of_a_tree(seed):
    random = np.random.default_rng(seed)
    values = random.integers(0, 9, (80, 3)).astype(float)
    grower = Grower(Bins.of(values, [np.arange(8.0)] * 3), random.random((80, 3)), random)
    whole = grower.trimmed(grower.grown(1e-9), 6)
    every = [(leaves_of(each), grower.cost(each)) for each in prunings(whole)]
    for most in range(1, 7):
        best = grower.trimmed(whole, most)
        assert leaves_of(best) <= most
        assert grower.cost(best) == pytest.approx(
            min(cost for leaves, cost in every if leaves <= most)
        )


@pytest.mark.parametrize("seed", range(4))
def test_a_tree_without_a_column_ignores_it_and_is_otherwise_unchanged(seed):
    random = np.random.default_rng(seed)
    bins = Bins.of(random.integers(0, 9, (200, 3)).astype(float), [np.arange(8.0)] * 3)
    sketch = Grower(bins, random.random((200, 3)), random).grown(0.5)
    assert np.array_equal(bins.without(sketch, np.zeros(3, bool)), sketch)
    dropped = np.arange(3) == sketch[0, 0]
    simpler, blind = bins.without(sketch, dropped), Bins(bins.codes * ~dropped, bins.edges)
    assert np.array_equal(bins.act(simpler), blind.act(simpler))
    assert not np.array_equal(bins.act(sketch), blind.act(sketch))


@pytest.mark.parametrize("rounds", [1, 2])
def test_a_tree_beats_one_leaf_on_labels_that_are_nearly_all_noise(rounds):
    for seed in range(12):
        random = np.random.default_rng(seed)
        values = random.integers(0, 32, (1000, 10)).astype(float)
        rule = values[:, 0] > 15
        labels = np.where(random.random(1000) < 0.1, rule, random.integers(0, 3, 1000))
        bins = Bins.of(values, [np.arange(31.0)] * 10)
        sketch = Grower(bins, 1 - np.eye(3)[labels], random).within(4, rounds)
        assert 1 < leaves_of(sketch) <= 4
        assert np.count_nonzero(bins.act(sketch) == labels) > np.bincount(labels).max()
