"""The whole recipe on the real emulator, with agents whose behaviour is known."""

import json
from collections import Counter
from dataclasses import replace
from itertools import count

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from players import BALL, PADDLE, Chaser, Cycler

import secateur
from secateur import InputError, LimitError
from secateur.cli import main
from secateur.environments.atari import Episode
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.sprites.screens import small_frame
from secateur.surrogate.fidelity import measure_fidelity
from secateur.surrogate.paper.edits import control_for, painted
from secateur.surrogate.paper.table import record
from secateur.surrogate.paper.vocabulary import Sighting
from secateur.surrogate.replay import replay

PONG = "ALE/Pong-v5"


def checked(agent, table):
    return CheckedAgent(agent, "agent", table.game.actions)


def test_it_finds_what_the_agent_looks_at(explained):
    result, _ = explained
    sprites = [rank for rank in result.sprites if rank.name != "last action"][:3]
    # The opponent follows the ball, so a tree may read that too.
    assert {result.table.sprite(rank.feature).colour for rank in sprites} >= {BALL, PADDLE}
    assert sprites[0].feature.endswith("y")
    assert result.fidelity.unseen > max(result.fidelity.majority, result.fidelity.repeat)
    assert result.edit_test.top.action_changed > 2 * result.edit_test.control.action_changed
    assert result.edit_test.top.lead_lost > result.edit_test.control.lead_lost


def test_it_writes_its_pictures_and_its_result(explained):
    result, out = explained
    assert json.loads((out / "result.json").read_text()) == result.to_dict()
    for name in ("motion", "shapley", "tree", "sprites"):
        assert np.asarray(Image.open(out / f"{name}.png")).std() > 10


def test_the_table_equals_one_made_the_slow_way(explained):
    table = explained[0].table
    episode, agent, before = Episode(table.game, 3, False), Chaser(), {}
    names = {str(look.to_dict()): name for name, look in table.vocabulary.looks.items()}
    for row in range(*table.first_row[3:5]):
        frame, seen, now = small_frame(episode.screens), Counter(), {}
        for sprite in secateur.find_sprites(frame):
            seen[look := names[str(sprite.to_dict())]] += 1
            for axis, place in (("x", sprite.x + 1), ("y", sprite.y + 1)):
                slot = f"{look}#{seen[look]}"
                now[f"{slot}.{axis}"] = place
                now[f"{slot}.d{axis}"] = place - before.get(f"{slot}.{axis}", place)
        now[f"last action={table.game.actions[[0, *episode.chosen][-1]]}"] = 1
        assert table.values(row).tolist() == [now.get(name, 0) for name in table.columns]
        assert np.array_equal(table.frame(row), frame)
        episode.step(agent.act(episode.screens[None], ())[0].argmax())
        before = now
    assert table.action[slice(*table.first_row[3:5])].tolist() == episode.chosen


def test_any_step_is_explained_and_its_values_sum_to_the_prediction(explained):
    result, _ = explained
    for episode, number in ((0, 0), (2, 150), (5, 399)):
        step = result.step(episode, number)
        assert step.base + step.values.sum() == pytest.approx(step.probability, abs=1e-9)
        assert abs(step.reasons[0].shapley) == np.abs(step.values).max()
    with pytest.raises(InputError, match="0 to 399"):
        result.step(5, 400)


def test_a_stored_table_gives_the_same_result_with_no_rollouts(explained, capsys):
    result, out = explained
    command = ["explain", PONG, "--table", str(out / "table.parquet"), "--json"]
    assert main([*command, "--policy", "players:Chaser"]) == 0
    assert json.loads(capsys.readouterr().out) == result.to_dict()
    assert main(command[:-1]) == 0
    assert capsys.readouterr().out.startswith(result.fidelity.verdict + "\n")
    first = pq.read_table(out / "table.parquet").slice(30, 1).to_pylist()[0]
    sprite = first["sprites"][0]
    assert result.table.values(30)[result.table.columns.index(f"{sprite['name']}.y")] == sprite["y"]


def test_a_stored_tree_replays_the_episodes_that_it_memorised(explained):
    result, out = explained
    table = result.table
    again = record(table.game, checked(secateur.load_tree(out / "tree.json"), table), 2)
    assert np.array_equal(again.screen, table.screen[: len(again)])


def test_a_table_refuses_another_agent_and_other_settings(explained):
    table = explained[0].table
    with pytest.raises(InputError, match="not the agent that played"):
        secateur.explain(PONG, Cycler("1"), table=table)
    with pytest.raises(InputError, match=r"--sticky 0\.25, not 0"):
        secateur.explain(PONG, table=table, sticky=0)


@pytest.mark.parametrize("name", ["table.parquet", "tree.json"])
def test_a_damaged_file_is_refused(explained, tmp_path, name):
    whole, load = (
        (explained[1] / name).read_bytes(),
        getattr(secateur, f"load_{name.split('.')[0]}"),
    )
    newer = whole.replace(b'"format_version":1', b'"format_version":2').replace(
        b'n": 1,', b'n": 2,'
    )
    cycle = whole.replace(b'"children":[[1,', b'"children":[[0,').replace(b"(\xb5/\xfd", b"1234")
    for content, message in ((whole[:-99], "damaged"), (cycle, "damaged"), (newer, "version 2")):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)


def window_and_paddle(table):
    *_, window = replay(table, checked(Chaser(), table), 0, 100)
    (slot,) = [k for k, s in table.sprites(100).items() if s.colour == PADDLE and s.y > 20]
    return window, slot


def test_an_edit_is_painted_where_its_position_and_velocity_say(explained):
    table = explained[0].table
    window, slot = window_and_paddle(table)
    edit = Sighting(np.array([slot]), np.array([[40, 60, 3, -2]]))
    *_, before, now = (small_frame(each) for each in painted(table, window, edit))
    for frame, place in ((before, (36, 61)), (now, (39, 59))):
        assert place in [(s.x, s.y) for s in secateur.find_sprites(frame) if s.colour == PADDLE]
    assert not (now[17:, 60:] == PADDLE).all(axis=2).any()
    unchanged = painted(table, window, table.sighting(100))
    assert np.array_equal(unchanged, [moment.screens for moment in window])


def test_a_sprite_that_changes_its_look_leaves_no_copy_behind(explained):
    table, changed = explained[0].table, 0
    for window in replay(table, checked(Chaser(), table), 0, 200):
        balls = [
            [k for k, s in table.sprites(each.row).items() if s.colour == BALL and s.mask.size < 20]
            for each in window
        ]
        if all(len(each) == 1 for each in balls) and balls[0] != balls[-1]:
            erased = painted(table, window, Sighting(np.array(balls[-1]), np.zeros((1, 4), int)))
            assert not any((small_frame(each)[18:96] == BALL).all(axis=2).any() for each in erased)
            changed += 1
    assert changed > 5


def test_a_failed_run_costs_neither_its_rollouts_nor_the_result_before(tmp_path, capsys):
    options = ["--episodes", "2", "--max-steps", "300", "--out", str(tmp_path), "--at", "1:299"]
    options += ["--policy", "test_explain:chatty", "--json"]
    assert main(["explain", "ALE/Breakout-v5", "--recipe", "paper", *options]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["shown"]["step"] == result["episodes"][1]["steps"] - 1 < 299
    with pytest.raises(InputError, match="too little"):
        secateur.explain(PONG, Chaser(), recipe="paper", episodes=2, max_steps=2, out=tmp_path)
    assert secateur.load_table(tmp_path / "unfinished.parquet").game.id == PONG
    with pytest.raises(InputError, match="would be lost"):
        secateur.explain("ALE/Breakout-v5", table=tmp_path / "table.parquet", out=tmp_path)


def chatty():
    print("Using cpu device")
    return Cycler("1", 4)


def test_the_control_moves_as_many_other_sprites_as_far(explained):
    table, random = explained[0].table, np.random.default_rng(0)
    slots, values = table.sighting(100)
    edit = Sighting(slots[:2], np.array([values[0] + (7, 9, 1, 2), (0, 0, 0, 0)]))
    for _ in range(20):
        control = control_for(table, 100, edit, random)
        assert len(set(control.slots) - set(edit.slots)) == 2
        change = control.values[0] - values[slots == control.slots[0]][0]
        assert (np.abs(change).tolist(), control.values[1].any()) == ([7, 9, 1, 2], False)


def test_fidelity_equals_a_count_by_hand(explained):
    table, random = explained[0].table, np.random.default_rng(0)
    table = replace(table, screen=random.integers(1, 60, len(table)))
    screen, action, split = table.screen, table.action, 2000
    pairs = [(screen[k], screen[k - 1] if k % 400 else None) for k in range(len(table))]
    tested = range(split, len(table))
    leaked = [k for k in tested if pairs[k] in pairs[:split]]
    live = [k for k in tested if pairs[k][0] != pairs[k][1] and pairs[k] not in pairs[split:k]]
    unseen, guess = np.setdiff1d(live, leaked), random.integers(0, 4, len(table))
    found = measure_fidelity(table, guess[split:])
    assert (found.leaked, found.unseen_rows) == (len(leaked) / 400, len(unseen))
    assert found.unseen == np.mean(guess[unseen] == action[unseen])
    assert found.repeat == np.mean([action[k] == (action[k - 1] if k % 400 else 0) for k in unseen])
    assert found.majority == np.mean(action[unseen] == Counter(action[:split]).most_common()[0][0])


def test_a_frozen_screen_cannot_flatter():
    result = secateur.explain(
        "ALE/Breakout-v5", Cycler("0", 4), recipe="paper", episodes=2, max_steps=200
    )
    fidelity = result.fidelity
    assert (fidelity.all, fidelity.unseen, fidelity.cut_short) == (1, None, 1)
    assert fidelity.frozen > 0.95
    assert fidelity.verdict.startswith("The tree does no better than")
    assert result.edit_test is None


def test_copies_of_training_rows_cannot_flatter(explained):
    table = explained[0].table
    table = replace(table, screen=np.tile(np.arange(1, 401), 6))
    fidelity = measure_fidelity(table, table.action[2000:])
    assert (fidelity.all, fidelity.leaked, fidelity.unseen) == (1, 1, None)
    assert "shows nothing" in fidelity.verdict


def test_rollouts_repeat_and_follow_their_seed(explained):
    table = explained[0].table

    def screens(seed):
        game = replace(table.game, seed=seed, max_steps=100)
        return record(game, checked(Chaser(), table), 2).screen[100:].tolist()

    assert screens(0) == table.screen[400:500].tolist() != screens(1)


def answering(act):
    return type("Agent", (Chaser,), {"act": lambda self, frames, memory: act(len(frames))})()


CALLS = count()


@pytest.mark.parametrize(
    ("env", "policy", "options", "message"),
    [
        ("ALE/Pnog-v5", Chaser(), {}, "Did you mean ALE/Pong-v5"),
        ("BreakoutNoFrameskip-v4", Chaser(), {}, "Did you mean ALE/Breakout-v5"),
        ("ALE/Breakout-v5", Chaser(), {}, "NOOP, FIRE, RIGHT, LEFT"),
        (PONG, answering(lambda n: np.zeros((n, 6))), {}, "the pair"),
        (PONG, answering(lambda n: (np.zeros((n, 6)), (np.zeros(99),))), {}, "a row for each"),
        (PONG, answering(lambda n: (np.full((n, 6), np.nan), ())), {}, "not finite"),
        (PONG, answering(lambda n: (np.full((n, 6), next(CALLS)), ())), {}, "same frames again"),
        (PONG, answering(lambda n: (np.zeros((n, 6)).squeeze(), ())), {}, r"shape \(6,\)"),
        (PONG, answering(lambda n: (np.full((n, 6), n), ())), {}, "on its own"),
        (PONG, answering(lambda n: 1 / 0), {}, r"ZeroDivisionError(.|\n)*test_explain.py"),
        (PONG, "players:Cycler", {}, "--policy-arg"),
        (PONG, "players:Cycler", {"policy_arg": "actions"}, "name=value"),
        (PONG, "nowhere:agent", {}, "No module named 'nowhere'"),
        (PONG, "collections:Counter", {}, "not a pixel agent"),
        (PONG, "missing.zip", {}, "cannot read"),
        (PONG, "zoo:taxi", {}, "not a pixel agent"),
        (PONG, Chaser(), {"sticky": 25}, "--sticky"),
        (PONG, Chaser(), {"episodes": 1}, "--episodes"),
        (PONG, Chaser(), {"at": "30:0"}, "--at"),
        (PONG, Chaser(), {"white": 1}, "--white"),
        (PONG, None, {}, "add --policy"),
    ],
)
def test_bad_input_is_refused_before_any_long_work(tmp_path, env, policy, options, message):
    with pytest.raises(InputError, match=message):
        secateur.explain(env, policy, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_an_endless_run_is_refused():
    with pytest.raises(LimitError):
        secateur.explain(PONG, Chaser(), episodes=10**9)
