"""Time Rainbow beside Tianshou's: the same network, batch, environments and updates per step.

Make Tianshou an environment of its own first, and give its Python:

    python -m venv peer && peer/bin/pip install tianshou ale-py opencv-python-headless
"""

import argparse
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import torch
from tabulate import tabulate

from secateur.api.rainbow import plan_run
from secateur.training.rainbow.hardware import choose_precision

STEPS, TURNS = 320, 2


def ours(precision: str, threads: int) -> float:
    torch.set_num_threads(threads)
    run, _ = plan_run("ALE/Pong-v5", precision=precision, device="cpu")
    learner, _ = replace(run, settings=replace(run.settings, steps_before_learning=400)).start()
    while learner.steps < 440:
        learner.advance()
    start = time.perf_counter()
    while learner.steps < 440 + STEPS:
        learner.advance()
    return STEPS / (time.perf_counter() - start)


def theirs(python: str, precision: str, threads: int) -> float:
    script = Path(__file__).with_name("tianshou_rainbow.py")
    command = [python, str(script), precision, str(threads), str(STEPS)]
    return float(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the Python of Tianshou's environment")
    parser.add_argument("--threads", type=int, default=1)
    options, rows = parser.parse_args(), []
    # Where the processor has no bfloat16, that is nobody's choice.
    for precision in dict.fromkeys(["float32", choose_precision("auto", "cpu")]):
        setting = (precision, options.threads)
        turns = [(ours(*setting), theirs(options.python, *setting)) for _ in range(TURNS)]
        mine, peer = map(max, zip(*turns, strict=True))
        rows.append([precision, mine, peer, mine / peer])
    rows.append(["the default of each", rows[-1][1], rows[0][2], rows[-1][1] / rows[0][2]])
    headers = ["precision", "Secateur (steps/s)", "Tianshou (steps/s)", "ratio"]
    print(tabulate(rows, headers, "github", floatfmt=".3g"))


if __name__ == "__main__":
    main()
