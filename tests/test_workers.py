"""`--jobs` and `--cluster` give what one process gives."""

import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from subprocess import DEVNULL

import gymnasium
import numpy as np
import psutil
import pytest
import stormpy
from players import Chaser
from programs import kept_pieces, started, wait_until
from samples import GRID, grid_policy

import secateur
from secateur import InputError, LimitError
from secateur.workers import spreading

GOAL = 'P=? [ F "goal" ]'
POLE = {"features": "cart_position,cart_velocity,pole_angle,pole_velocity", "actions": "left,right"}


def balance(observations):
    return np.outer(observations[:, 2] + observations[:, 3] / 9, [-1, 1])


class Lottery(gymnasium.Env):
    """One step, which pays a random share of the prize. With `own`, it ignores its seed."""

    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(1)

    def __init__(self, own=False):
        self.prize, self._own = 1, own and np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        won = self.prize * (self._own or self.np_random).random()
        return np.zeros(1, np.float32), won, True, False, {}


class Rebuilt(Lottery, gymnasium.utils.EzPickle):
    def __init__(self):
        Lottery.__init__(self)
        gymnasium.utils.EzPickle.__init__(self)


gymnasium.register("Lottery-v0", f"{__name__}:Lottery")


def table_of(result):
    table = result.table
    sightings = [table.features.toarray(), table.columns] if hasattr(table, "vocabulary") else []
    return result.to_dict(), table.action, table.screen, *sightings


WORK = {
    "sweep": lambda grid, **how: secateur.prune(
        grid, grid_policy(), GOAL, ["l1", "random", lambda w, a: w > a], amounts="0:1:0.1", **how
    ).to_dict(),
    "shapley": lambda grid, **how: secateur.prune(
        grid, grid_policy(), GOAL, "feature", shapley=True, fill="mean", **how
    ).to_dict(),
    "gym table": lambda _, **how: secateur.prune(
        "gym:FrozenLake-v1",
        lambda s: np.cos(s * [1, 2, 3, 4]),
        GOAL,
        "feature",
        features="s",
        **how,
    ).to_dict(),
    "distill": lambda grid, **how: secateur.distill(
        grid, grid_policy(), GOAL, tolerance=0.05, **how
    ).to_dict(),
    "shrink": lambda grid, **how: secateur.shrink(
        grid, grid_policy(), GOAL, tolerance=0.05, **how
    ).to_dict(),
    "episodes": lambda _, **how: secateur.prune(
        "CartPole-v1", balance, method="feature", episodes=60, max_steps=60, **POLE, **how
    ).to_dict(),
    "live environment": lambda _, **how: secateur.check(
        gymnasium.make("CartPole-v1"),
        balance,
        measure="ever pole_angle>0.04",
        episodes=60,
        max_steps=20,
        **POLE,
        **how,
    ).to_dict(),
    "own environment": lambda _, **how: secateur.check(
        "Lottery-v0", np.cos, measure="return", **how
    ).to_dict(),
    "game": lambda _, **how: table_of(
        secateur.explain("ALE/Pong-v5", "zoo:pong", recipe="paper", episodes=9, max_steps=60, **how)
    ),
    "own agent": lambda _, **how: secateur.check(
        "ALE/Pong-v5", Chaser(), episodes=9, max_steps=120, **how
    ).to_dict(),
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler's address, its workers, and a way to add one. None can import these tests."""
    folder = tmp_path_factory.mktemp("cluster")
    file = folder / "scheduler.json"
    with ExitStack() as stack:

        def start(*words):
            words = (*words, "--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", file)
            quiet = {"cwd": folder, "stdout": DEVNULL, "stderr": DEVNULL}
            return stack.enter_context(
                started(*words, "--dashboard-address", "127.0.0.1:0", module="dask", **quiet)
            )

        start("scheduler", "--port", 0)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        add_worker = partial(start, "worker", "--nthreads", 1, "--no-nanny")
        workers = [add_worker() for _ in range(2)]
        address = json.loads(file.read_text())["address"]
        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, 60)
        yield address, workers, add_worker


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    (grid := tmp_path_factory.mktemp("serial") / "grid.prism").write_text(GRID)
    return grid, {name: work(grid) for name, work in WORK.items()}


def test_local_workers_give_the_serial_results(serial):
    grid, expected = serial
    with spreading.spread(2, None):  # One pool serves them all.
        np.testing.assert_equal({name: work(grid) for name, work in WORK.items()}, expected)


@pytest.mark.parametrize("name", WORK)
def test_a_cluster_gives_the_serial_result(serial, cluster, name):
    grid, expected = serial
    np.testing.assert_equal(WORK[name](grid, cluster=cluster[0]), expected[name])


def test_the_deepest_expression_reaches_a_worker(cluster, write):
    deep = write(GRID.replace("hole | (x=4 & y=4)", "hole | x+y" + "+0*x" * 4900 + "=8"))
    sweep = secateur.prune(deep, grid_policy(), GOAL, amounts=[0], cluster=cluster[0])
    assert sweep.points[0].results == secateur.check(write(GRID), grid_policy(), GOAL).results


def test_a_study_comes_back_from_workers_that_cannot_write_its_folder(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    options = {"games": "Pong", "agents": "zoo", "episodes": 2, "max_steps": 60, "out": "study"}
    study = secateur.reproduce("surrogate", cluster=cluster[0], **options)
    assert [result["game"]["sticky"] for result in study.games[0].results] == [0, 0.25]
    assert (tmp_path / "study/Pong/sticky/table.parquet").exists()


def test_each_worker_unpacks_what_is_shared_once(cluster):
    def count(seen, _):
        seen.append(1)
        time.sleep(0.02)
        return os.getpid(), len(seen)

    with spreading.spread(None, cluster[0]):
        shared = []
        found = [
            each for _ in range(2) for _, each in spreading.completed(count, shared, range(12))
        ]
    assert (len(set(found)), shared) == (24, [])
    assert {pid for pid, _ in found} == {worker.pid for worker in cluster[1]}


def test_an_environment_whose_copies_would_mislead_is_not_copied(cluster, tmp_path):
    own = {"const": "own=true", "measure": "return>=0.5"}
    assert secateur.check("Lottery-v0", np.cos, episodes=50, **own).results[0].estimate % 1
    for how in ({"cluster": cluster[0]}, {"resume": tmp_path}):
        with pytest.raises(InputError, match="other episodes when it is given the same seeds"):
            secateur.check("Lottery-v0", np.cos, **own, **how)
    (changed := Rebuilt()).prize = 100
    with pytest.raises(InputError, match="plays otherwise than the original"):
        secateur.check(changed, np.cos, measure="return", cluster=cluster[0])


def test_a_scheduler_that_does_not_answer_is_left(cluster, monkeypatch):
    monkeypatch.setattr("secateur.workers.cluster._CLOSING_SECONDS", 0.1)
    (scheduler,) = [x for x in psutil.Process().children() if "scheduler" in x.cmdline()]
    try:
        with spreading.spread(None, cluster[0]):
            list(spreading.completed(lambda *_: 0, None, [0]))
            scheduler.suspend()
    finally:
        scheduler.resume()


def test_the_threads_of_one_worker_take_turns_in_storm(write, monkeypatch):
    inside, crowds, solve = [], [], stormpy.model_checking

    def counted(*given, **options):
        inside.append(1)
        time.sleep(0.02)
        crowds.append(len(inside))
        answer = solve(*given, **options) if max(crowds) == 1 else None
        inside.pop()
        return answer

    monkeypatch.setattr(stormpy, "model_checking", counted)
    question = partial(secateur.check, write(GRID), grid_policy(), engine="storm")
    with ThreadPoolExecutor() as pool:
        list(pool.map(question, ['P=? [ G F "goal" ]'] * 4))
    assert set(crowds) == {1}


def test_a_sweep_survives_the_death_of_its_workers(cluster, tmp_path, capsys):
    address, workers, add_worker = cluster
    sweep = ("zoo:avoidance", "zoo:avoidance")
    with ThreadPoolExecutor() as pool:
        spread = pool.submit(
            secateur.prune, *sweep, amounts="0:1:0.02", cluster=address, resume=tmp_path
        )
        wait_until(lambda: kept_pieces(tmp_path) >= 5 or spread.done())
        workers[0].kill()
        wait_until(lambda: kept_pieces(tmp_path) >= 15 or spread.done())
        workers[1].kill()
        assert kept_pieces(tmp_path) < 45
        try:
            wait_until(lambda: "Waiting for a worker" in capsys.readouterr().err)
        finally:
            add_worker()
        assert spread.result(120) == secateur.prune(*sweep, amounts="0:1:0.02")


def test_the_earliest_error_and_a_death_are_reported():
    def fail(_, item):
        time.sleep(0.3 * (item == 1))
        if item:
            raise InputError(f"item {item}")

    with spreading.spread(2, None):
        with pytest.raises(InputError, match="item 1"):
            list(spreading.completed(fail, None, range(6)))
        with pytest.raises(InputError, match=r"cannot be sent to a worker.*lock"):
            list(spreading.completed(fail, threading.Lock(), range(2)))
        with pytest.raises(LimitError, match="a worker was killed"):
            list(spreading.completed(lambda *_: os._exit(9), None, range(2)))


def test_options_that_cannot_work_are_refused(write, monkeypatch):
    with pytest.raises(InputError, match="--jobs must be a whole number from 1"):
        secateur.prune(write(GRID), grid_policy(), GOAL, jobs=0)
    with pytest.raises(InputError, match="cannot reach a Dask scheduler at --cluster no such"):
        secateur.prune(write(GRID), grid_policy(), GOAL, cluster="no such://")
    monkeypatch.setattr("secateur.extras.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'secateur\[cluster\]'"):
        secateur.prune(write(GRID), grid_policy(), GOAL, cluster="tcp://127.0.0.1:1")
