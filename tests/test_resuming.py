"""Nothing is lost to a kill, to Ctrl-C, to a full disk or to the limit on memory."""

import json
import os
import pickle
import resource
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from players import Chaser, Cycler
from programs import have_ended, kept_pieces, started, wait_until
from samples import GRID, grid_policy

import secateur
from secateur import InputError, LimitError, limits, machine, memory
from secateur.pruning.sweep import Sweep
from secateur.surrogate import rollouts
from secateur.workers.pieces import Store

GOAL = 'P=? [ F "goal" ]'
SWEEP = ("prune", "zoo:avoidance", "--policy", "zoo:avoidance", "--amounts", "0:1:0.025")
ENDLESS = "dtmc module m x : int; [] true -> 0.5:(x'=x+1) + 0.5:(x'=x+2); endmodule"
# Leaving the ring is so rare that Storm's iteration would take years.
RING = """mdp module m x : [0..2001];
[a] x<2000 -> 1e-13:(x'=2000) + 1e-13:(x'=2001) + 1-2e-13:(x'=mod(x+1,2000));
[b] x<2000 -> 1e-13:(x'=2000) + 2e-13:(x'=2001) + 1-3e-13:(x'=mod(x+7,2000));
endmodule rewards x<2000 : 1; endrewards"""


@pytest.fixture(autouse=True)
def hearing_ctrl_c():
    """A shell tells its background jobs to ignore it, and they tell their children."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def interrupt(process, seconds=10):
    """As a terminal does it: the whole group gets the signal."""
    family = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate(timeout=seconds)
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert "Warning" not in errors
    wait_until(lambda: have_ended(family), 5)
    return errors


def test_a_sweep_continues_after_a_kill_and_after_ctrl_c(tmp_path, monkeypatch):
    with started(*SWEEP, "--resume", tmp_path, "--jobs", 2) as process:
        wait_until(lambda: kept_pieces(tmp_path) >= 3)
        family = process.children(recursive=True)
        process.kill()
    wait_until(lambda: have_ended(family), 5)
    with started(*SWEEP, "--resume", tmp_path, "--jobs", 2) as process:
        wait_until(lambda: kept_pieces(tmp_path) >= 15)
        interrupt(process)
    kept, made, point = kept_pieces(tmp_path), [], Sweep.point
    whole = secateur.prune("zoo:avoidance", "zoo:avoidance", amounts="0:1:0.025")
    monkeypatch.setattr(Sweep, "point", lambda *given: made.append(1) or point(*given))
    resumed = secateur.prune("zoo:avoidance", "zoo:avoidance", amounts="0:1:0.025", resume=tmp_path)
    assert json.dumps(resumed.to_dict()) == json.dumps(whole.to_dict())
    assert 0 < len(made) == 41 - kept


def test_a_training_run_continues_after_ctrl_c_and_after_a_kill(tmp_path, monkeypatch):
    from secateur.training.rainbow.learner import Learner

    options = {"algo": "rainbow", "preset": "quick", "steps": 800, "max_steps": 200}
    options |= {"precision": "float32", "device": "cpu"}
    whole, advance, taken = secateur.train("ALE/Pong-v5", **options), Learner.advance, []

    def advance_with_ctrl_c(learner):
        taken.append(learner.steps)
        if len(taken) == 10:
            signal.raise_signal(signal.SIGINT)
        advance(learner)

    monkeypatch.setattr(Learner, "advance", advance_with_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        secateur.train("ALE/Pong-v5", resume=tmp_path, **options)
    assert len(list(tmp_path.glob("frames-*"))) == 1
    (tmp_path / "eager.py").write_text(
        "import secateur.training.rainbow.run\n"
        "secateur.training.rainbow.run.SECONDS_BETWEEN_SAVES = 0\n"
        f"secateur.train('ALE/Pong-v5', resume='.', **{options})"
    )
    with started(module="eager", cwd=tmp_path):
        wait_until(lambda: len(list(tmp_path.glob("frames-*"))) > 20)
    resumed = secateur.train("ALE/Pong-v5", resume=tmp_path, **options)
    assert taken[10] > 400
    assert resumed.policy.to_safetensors() == whole.policy.to_safetensors()


def test_interrupted_training_keeps_its_best_beside_the_old_file(write, tmp_path, monkeypatch):
    from secateur.training.selection import Selection

    def review_once(selection, *given, review=Selection.review):
        review(selection, *given)
        raise KeyboardInterrupt

    monkeypatch.setattr(Selection, "review", review_once)
    (out := tmp_path / "p.safetensors").write_text("old")
    with pytest.raises(KeyboardInterrupt, match=r"p\.interrupted\.safetensors"):
        secateur.train(write(GRID), property='Pmax=? [ F "goal" ]', steps=1600, out=out)
    assert out.read_text() == "old"
    assert (
        secateur.load_policy(tmp_path / "p.interrupted.safetensors").provenance["kept_step"] == 32
    )


@pytest.mark.parametrize("recipe", ["small", "paper"])
def test_a_collection_continues_with_the_episodes_that_are_missing(tmp_path, monkeypatch, recipe):
    options = {"episodes": 10, "max_steps": 60, "recipe": recipe}
    whole, begun = secateur.explain("ALE/Pong-v5", Chaser(), **options), []

    class Mortal(rollouts.Episode):
        def __init__(self, game, number, restarts):
            begun.append(number)
            if number == 7 and begun.count(7) == 1:
                raise KeyboardInterrupt
            super().__init__(game, number, restarts)

    monkeypatch.setattr(rollouts, "Episode", Mortal)
    with pytest.raises(KeyboardInterrupt):
        secateur.explain("ALE/Pong-v5", Chaser(), resume=tmp_path, **options)
    resumed = secateur.explain("ALE/Pong-v5", Chaser(), resume=tmp_path, **options)
    assert resumed.to_dict() == whole.to_dict()
    assert (begun.count(3), begun.count(6)) == (1, 2)
    with pytest.raises(InputError, match="the agent's scores differs"):
        secateur.explain("ALE/Pong-v5", Cycler("23"), resume=tmp_path, **options)


def test_a_folder_from_other_inputs_is_refused(write, tmp_path):
    given = {"model": write(GRID), "policy": grid_policy(), "property": GOAL, "amounts": [0.2, 0.6]}
    given |= {"method": ["random", lambda w: w > 0], "samples": 2, "resume": tmp_path / "kept"}
    with pytest.raises(InputError, match="nowhere"):  # That does not spoil the folder.
        secateur.prune(**given | {"property": "nowhere"})
    first = secateur.prune(**given)
    assert secateur.prune(**given | {"model": write(GRID), "csv": tmp_path / "a.csv"}) == first
    policy = given["policy"]
    for change in (
        {"model": write(GRID.replace("0.7", "0.6").replace("0.3", "0.4"))},
        {"policy": grid_policy(4)},
        {"policy": replace(policy, binding=replace(policy.binding, disabled="first"))},
        {"property": 'P=? [ F "hole" ]'},
        {"amounts": [0.2, 0.7]},
        {"method": ["random", lambda w: w < 0]},
        {"seed": 1},
        {"epsilon": 0.1},
    ):
        with pytest.raises(InputError, match="made from other inputs"):
            secateur.prune(**given | change)
    (tmp_path / "kept/pieces.sqlite").write_text("not a database" * 99)
    with pytest.raises(InputError, match="cannot keep work in"):
        secateur.prune(**given)


def test_a_live_function_is_known_by_its_scores(tmp_path):
    def estimate(gain):
        policy = lambda seen: np.outer(seen[:, 2] + gain * seen[:, 3], [-1, 1])  # noqa: E731
        return secateur.check("CartPole-v1", policy, episodes=4, max_steps=30, resume=tmp_path)

    assert estimate(1) == estimate(1)
    with pytest.raises(InputError, match="made from other inputs"):
        estimate(1.1)


def test_masked_scores_do_not_hide_a_change_in_the_others(write, tmp_path):
    def sweep(gain):
        def policy(seen):
            return np.where([1, 1, 0], gain * seen[:, :1] + [1, 0, 0], -np.inf)

        model = "mdp module m x : [0..1]; [a] true -> (x'=1); [b] x=0 -> true; [c] x=0 -> true;"
        flags = {"features": "x", "actions": "a,b,c", "resume": tmp_path}
        secateur.prune(write(model + "endmodule"), policy, "P=? [ F x=1 ]", "feature", **flags)

    sweep(1)
    with pytest.raises(InputError, match="the policy's scores differs"):
        sweep(2)


def test_a_factory_is_known_by_its_code_and_by_what_it_imports(tmp_path, monkeypatch):
    def estimate(rarely):
        (tmp_path / "rare.py").write_text(f"def act(seen): return seen[:, :2] + {rarely}")
        for name in ("rare", "rare_factory"):
            sys.modules.pop(name, None)
        secateur.check("CartPole-v1", "rare_factory:make", episodes=2, resume=tmp_path)

    (tmp_path / "rare_factory.py").write_text("import rare\ndef make(): return rare.act")
    monkeypatch.syspath_prepend(tmp_path)
    estimate("0")
    estimate("0")
    with pytest.raises(InputError, match="the code of rare differs"):
        estimate("(seen[:, 2:] > 99)")


def test_two_runs_that_begin_together_do_not_mix_their_pieces(tmp_path):
    with ExitStack() as stack:
        stores = [stack.enter_context(closing(Store(tmp_path, dict))) for _ in range(3)]
        for store, seed in zip(stores, (0, 0, 1), strict=True):
            store.require_same("options", {"--seed": seed})
        stores[0].put("a", {"seed": 0})
        stores[1].put("b", {"seed": 0})
        with pytest.raises(InputError, match="--seed differs"):
            stores[2].put("c", {"seed": 1})
        assert stores[0].get("abc") == [{"seed": 0}, {"seed": 0}, None]


def test_a_full_disk_damages_no_file(write, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (24_000, 24_000))

    model, policy, csv = write(GRID), tmp_path / "p.safetensors", tmp_path / "old.csv"
    secateur.save_policy(grid_policy(), policy)
    whole = secateur.prune(model, policy, GOAL, amounts="0:1:0.002")
    csv.write_text("old")
    words = ("prune", model, "--policy", policy, "--property", GOAL, "--amounts", "0:1:0.002")
    for output in (("--csv", csv), ("--resume", tmp_path / "kept")):
        with started(*words, *output, preexec_fn=small_disk) as process:
            _, errors = process.communicate(timeout=60)
        assert (process.returncode, errors.strip().split()[:2]) == (2, ["error:", "cannot"])
    assert csv.read_text() == "old"
    assert not list(tmp_path.glob(".*"))
    assert 0 < kept_pieces(tmp_path / "kept") < 500
    assert (
        secateur.prune(model, policy, GOAL, amounts="0:1:0.002", resume=tmp_path / "kept") == whole
    )


def test_storm_can_be_interrupted_and_does_not_outlive_a_kill(write):
    for end in (interrupt, lambda process: process.kill()):
        with started("check", write(RING), "--property", "Rmax=? [ F x>=2000 ]") as process:
            family = wait_until(process.children)
            time.sleep(0.3)
            end(process)
        wait_until(lambda family=family: have_ended(family), 5)


@pytest.mark.parametrize(
    ("flags", "addresses", "words"),
    [
        (["--limit", "memory=500M", "--max-states", "2e9"], -1, "while exploring, after"),
        (["--limit", "memory=500M"], -1, "--max-states N raises it"),
        (["--max-states", "2e9"], 3 * 2**29, "--limit memory=N raises it"),
    ],
)
def test_an_endless_model_stops_at_a_limit(write, flags, addresses, words):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (addresses, addresses))

    flags = [each.replace("2e9", "2000000000") for each in flags]
    with started("check", write(ENDLESS), "--property", "true", *flags, preexec_fn=cap) as process:
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, words in errors) == (3, True), errors


def test_the_error_about_memory_can_be_carried_to_another_watch():
    with limits.limited({"memory": 1000}), memory.watched(), pytest.raises(LimitError) as caught:
        time.sleep(0.2)
    with pytest.raises(LimitError, match=r"reached .* is 1,000 bytes"), memory.watched():
        raise pickle.loads(pickle.dumps(caught.value))


def test_a_profiler_runs_after_the_watch_on_memory():
    code = "import cProfile, secateur.memory as m\nwith m.watched(): pass\ncProfile.run('m')"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=20, capture_output=True)


def test_the_memory_is_that_of_the_container(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    (tmp_path / "memory.max").write_text("max\n")
    assert machine.usable_memory() > 10**8
    (tmp_path / "memory.max").write_text("100000000\n")
    assert machine.usable_memory() == 85_000_000


def test_a_command_ends_under_a_profiler(write, tmp_path):
    words = ("-o", tmp_path / "profile", "-m", "secateur", "check", write(GRID), "--property", GOAL)
    with started(*words, module="cProfile") as process:
        assert "goal" in process.communicate(timeout=60)[0]
