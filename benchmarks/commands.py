"""Every command, on inputs that no other benchmark has, beside the work that it cannot avoid.

`python benchmarks/commands.py AGENTS`, where the folder holds the third-party agents. Each row runs
once as a command and once in this process, on one thread. A row may read what an earlier one wrote.
"""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
from cases import INPUTS
from tabulate import tabulate

import secateur
from secateur.cli.arguments import parser

SMALL, LARGE = "rover.prism --const N=5,CHARGE=6", "rover.prism --const N=60,CHARGE=40"
MIDDLE = "rover.prism --const N=20,CHARGE=20"
HOME = "--property 'Pmax=? [ F \"home\" ]'"
POLE = "CartPole-v1 --policy sb3-ppo-cartpole.zip"
LANDER = "LunarLander-v3 --policy sb3-ppo-lunarlander.zip"
BOXING = "ALE/Boxing-v5 --policy boxing.onnx --episodes 3 --max-steps 400"
SEAQUEST = "ALE/Seaquest-v5 --policy seaquest.onnx --max-steps 600"
RAINBOW = "--algo rainbow --preset quick"
SEARCH = "--budget 10 --out found.safetensors"
ROWS = {
    "train, small": f"train {SMALL} {HOME} --steps 20000 --hidden 32,32 --out small.safetensors",
    "train, large": f"train {MIDDLE} {HOME} --algo ppo --steps 100000 --hidden 256,256 "
    "--out large.onnx",
    "check, small": f"check {SMALL} {HOME} --policy small.safetensors",
    "check, large": f"check {LARGE} {HOME} --policy large.onnx",
    "check, sampling": f"check {LARGE} {HOME} --policy large.onnx --stochastic",
    "check, no policy": f"check {LARGE} {HOME}",
    "prune, small": f"prune {SMALL} {HOME} --policy small.safetensors",
    "prune, large": f"prune {LARGE} {HOME} --policy large.onnx --layer 2 --amounts 0:1:0.1",
    "prune, one point": f"prune {MIDDLE} {HOME} --policy large.onnx --amounts 0.5 --out cut.onnx",
    "diff, small": f"diff {SMALL} {HOME} --policy small.safetensors --against cut.onnx",
    "diff, large": f"diff {LARGE} {HOME} --policy large.onnx --against cut.onnx",
    "shrink, small": f"shrink {SMALL} {HOME} --policy small.safetensors {SEARCH}",
    "shrink, large": f"shrink {MIDDLE} {HOME} --policy large.onnx {SEARCH}",
    "distill, small": f"distill {SMALL} {HOME} --policy small.safetensors {SEARCH}",
    "distill, large": f"distill {MIDDLE} {HOME} --policy large.onnx {SEARCH}",
    "simulate, small": f"check {POLE}",
    "simulate, large": f"check {LANDER} --episodes 500",
    "explain vectors, small": f"explain {POLE}",
    "explain vectors, large": f"explain {LANDER} --episodes 120",
    "rainbow, small": f"train ALE/Boxing-v5 {RAINBOW} --steps 1000 --out boxing.onnx",
    "rainbow, large": f"train ALE/Seaquest-v5 {RAINBOW} --steps 10000 --out seaquest.onnx",
    "explain, small": f"explain {BOXING}",
    "explain, large": f"explain {SEAQUEST} --report page.html",
    "published recipe, small": f"explain {BOXING} --recipe paper",
    "published recipe, large": f"explain {SEAQUEST} --recipe paper",
    "erase objects": f"prune {BOXING} --method feature",
    "inspect": f"inspect {LARGE}",
    "reproduce pruning": "reproduce pruning",
    "demo": "demo",
}
LEAST = """import numba, scipy.sparse
@numba.njit(cache=True)
def successor(x):
    return x + 1
successor(1)
"""
# A moment counts for the first of these that is found in the stack, from the innermost frame.
WORK = {
    "network": (
        "policies/dense.py",
        "onnxruntime/",
        "/torch/",
        "stable_baselines3/",
        "training/rainbow/",
        "pixels/stacks.py",
        "pruning/gradients",
    ),
    "environment": (
        "environments/atari.py",
        "gymnasium/envs/",
        "training/environment.py",
        "space.py:_expand",
    ),
    "solver": (
        "checking/linear.py",
        "checking/optimal.py",
        "checking/stepping.py",
        "storm.py:_stoppably",
        "lightgbm/",
        "sklearn/",
        "growing.py",
        "greedy.py",
        "threads.py:aside",
    ),
}


@contextmanager
def sampled(spent):
    """Signals wait for compiled code to return, so a sample counts the time since the last."""
    last = time.perf_counter()

    def sample(_, frame):
        nonlocal last
        places = []
        while frame:
            places.append(f"{frame.f_code.co_filename}:{frame.f_code.co_name}")
            frame = frame.f_back
        places *= not any("<frozen importlib" in place for place in places)
        kinds = (
            k for place in places for k, marks in WORK.items() if any(m in place for m in marks)
        )
        now = time.perf_counter()
        spent[next(kinds, None)] += now - last
        last = now

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def row(name, line):
    words, start, spent = shlex.split(line), time.perf_counter(), Counter()
    subprocess.run(
        [sys.executable, "-m", "secateur", *words], check=True, stdout=subprocess.DEVNULL
    )
    whole, options = time.perf_counter() - start, vars(parser().parse_args(words))
    function, start = getattr(secateur, options.pop("command")), time.perf_counter()
    with sampled(spent):
        function(**options)
    seconds = time.perf_counter() - start
    needed = [spent[kind] for kind in WORK]
    return name, whole, seconds, *needed, f"{sum(needed) / seconds:.0%}"


def starting():
    """The best of ten runs of each, in turns."""
    Path("least.py").write_text(LEAST)
    lines = [
        "-c pass",
        "-m secateur --help",
        "least.py",
        "-m secateur check zoo:taxi --policy zoo:taxi",
    ]
    calls = [partial(subprocess.check_output, [sys.executable, *each.split()]) for each in lines]
    rounds = [[timeit(call, number=1) for call in calls] for _ in range(10)]
    empty, helping, least, checking = np.min(rounds, axis=0)
    return [
        ("--help", helping, empty, helping / empty),
        ("check", checking, least, checking / least),
    ]


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("agents", type=Path)
    agents = arguments.parse_args().agents.resolve()
    os.environ["OMP_NUM_THREADS"] = "1"
    import torch

    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copy(INPUTS / "rover.prism", folder)
        for name in ("sb3-ppo-cartpole", "sb3-ppo-lunarlander"):
            shutil.copy(next((agents / name).glob("*.zip")), f"{name}.zip")
        print(
            tabulate(starting(), ["", "s", "floor (s)", "ratio"], "github", floatfmt=".3f"),
            flush=True,
        )
        rows = []
        for name, line in ROWS.items():
            rows.append(row(name, line))
            print(*rows[-1], file=sys.stderr)
    headers = ["", "command (s)", "Python (s)", *WORK, "share"]
    print(tabulate(rows, headers, "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
