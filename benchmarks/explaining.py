"""Time sprites and rollouts beside their baselines, on one thread, and measure peak memory."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from agents import Erratic
from scipy import ndimage
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack
from tabulate import tabulate
from threadpoolctl import threadpool_limits
from timing import race

import secateur
from secateur.api.agents import open_agent
from secateur.environments.atari import Game
from secateur.sprites.screens import small_frame
from secateur.surrogate.paper.table import record
from secateur.surrogate.rollouts import play

GAMES = """Asterix Atlantis Boxing Breakout DemonAttack Gopher KungFuMaster MsPacman Pong Qbert
Seaquest SpaceInvaders StarGunner""".split()  # noqa: SIM905


def masks(frame):
    """Each colour but the commonest."""
    packed = cv2.cvtColor(frame, cv2.COLOR_RGB2RGBA).view(np.uint32)[..., 0]
    colours, counts = np.unique(packed, return_counts=True)
    return [packed == colour for colour in np.delete(colours, counts.argmax())]


def by_scipy(frame):
    return sum(len(ndimage.find_objects(*ndimage.label(mask))) for mask in masks(frame))


def by_opencv(frame):
    found = (
        cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
        for mask in masks(frame)
    )
    return sum(each[0] - 1 for each in found)


def by_secateur(frame):
    return len(secateur.find_sprites(frame))


def sprites():
    """The baselines only find each sprite's box. Secateur also says which sprites look alike."""
    frames = {"105 x 80": [], "210 x 160": []}

    def keep(episode):
        if episode.steps % 10 == 0:
            frames["105 x 80"].append(small_frame(episode.screens))
            frames["210 x 160"].append(episode.screens[1].copy())

    for name in GAMES:
        game = Game(f"ALE/{name}-v5", 0.25, 0, 300)
        play(game, open_agent(Erratic(len(game.actions)), game, None, None, None), [0, 1], keep)
    for size, some in frames.items():
        ways = (by_secateur, by_scipy, by_opencv)
        seconds = race(*(lambda way=way, some=some: list(map(way, some)) for way in ways))
        yield (
            size,
            len(some),
            *(1e6 * s / len(some) for s in seconds),
            min(seconds[1:]) / seconds[0],
        )


def bare(game, agent, episodes):
    """The emulator and the agent alone. Give the number of steps."""
    emulators = [game.emulator(number) for number in range(episodes)]
    actions, memory, steps = emulators[0].ale.getMinimalActionSet(), agent.start(episodes), 0
    for number, emulator in enumerate(emulators):
        for _ in range(number):
            emulator.act(actions[0])
    frames = np.array([[emulator.ale.getScreenRGB()] * 2 for emulator in emulators])
    for _ in range(game.max_steps):
        scores, memory = agent.act(frames, memory)
        for emulator, screens, action in zip(emulators, frames, scores.argmax(1), strict=True):
            for frame in range(4):
                emulator.act(actions[action])
                if frame >= 2:
                    emulator.ale.getScreenRGB(screens[frame - 2])
        steps += len(emulators)
        rows = [row for row, emulator in enumerate(emulators) if not emulator.ale.game_over()]
        if not rows:
            break
        if len(rows) < len(emulators):
            emulators, frames = [emulators[row] for row in rows], frames[rows]
            memory = tuple(part[rows] for part in memory)
    return steps


def rollouts():
    for name in ("Pong", "SpaceInvaders", "MsPacman"):
        game = Game(f"ALE/{name}-v5", 0.25, 0, 1000)
        with tempfile.TemporaryDirectory() as folder:
            stacked = VecFrameStack(make_atari_env(game.id), 4)
            DQN("CnnPolicy", stacked, buffer_size=1, seed=0).save(file := Path(folder, "dqn.zip"))
            agents = {"Nature CNN": open_agent(file, game, None, "gymnasium", None)}
        agents["no network"] = open_agent(Erratic(len(game.actions)), game, None, None, None)
        for kind, agent in agents.items():
            ours, alone = race(
                lambda game=game, agent=agent: len(record(game, agent, 30)),
                lambda game=game, agent=agent: bare(game, agent, 30),
                seconds=12,
            )
            yield name, kind, ours, alone, ours / alone


def memory():
    """So many episodes give as many steps as 30 that all last to the limit."""
    with tempfile.TemporaryDirectory() as out:
        command = [
            sys.executable,
            "-m",
            "secateur",
            "explain",
            "ALE/SpaceInvaders-v5",
            "--recipe=paper",
        ]
        command += ["--policy", "agents:Erratic", "--episodes", "180", "--out", out]
        start = time.perf_counter()
        subprocess.run(command, cwd=Path(__file__).parent, check=True, capture_output=True)
        seconds = time.perf_counter() - start
        table = secateur.load_table(Path(out, "table.parquet"))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20  # Linux counts KiB.
    yield "SpaceInvaders", len(table), len(table.columns), seconds, peak


TABLES = {
    "sprites": (sprites, ["frames", "Secateur (µs)", "scipy (µs)", "OpenCV (µs)", "ratio"]),
    "rollouts": (rollouts, ["agent", "with features (s)", "alone (s)", "ratio"]),
    "memory": (memory, ["steps", "columns", "time (s)", "peak (GiB)"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", action="append", choices=TABLES)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    for table in parser.parse_args().table or TABLES:
        measure, headers = TABLES[table]
        with threadpool_limits(1):
            rows = list(measure())
        print(tabulate(rows, [table, *headers], "github", floatfmt=".4g"), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
