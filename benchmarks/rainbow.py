"""Time Rainbow beside Tianshou's: the same network, batch, environments and updates per step.

Make Tianshou an environment of its own first, and give its Python:

    python -m venv peer && peer/bin/pip install tianshou ale-py opencv-python-headless
"""

import argparse
import subprocess
from itertools import product
from pathlib import Path

from tabulate import tabulate

from secateur import threads
from secateur.api.rainbow import plan_run

# The more varied a game's frames, the slower Secateur learns. These go from plain to busy.
GAMES = ["Pong", "MsPacman", "SpaceInvaders", "BeamRider"]
PLAYED, SECONDS = 8_000, 8


def ours(game: str, cores: int) -> float:
    run, _ = plan_run(game, device="cpu")
    with threads.using(cores):
        return run.steps_per_second(PLAYED, SECONDS)


def theirs(python: str, game: str, cores: int) -> float:
    script = Path(__file__).with_name("tianshou_rainbow.py")
    command = [python, str(script), game, str(cores), str(SECONDS)]
    return float(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the Python of Tianshou's environment")
    parser.add_argument("--games", nargs="+", default=GAMES)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    options, rows = parser.parse_args(), []
    for game, cores in product(options.games, options.threads):
        setting = (f"ALE/{game}-v5", cores)
        mine, peer = ours(*setting), theirs(options.python, *setting)
        rows.append([game, cores, mine, peer, mine / peer])
    headers = ["game", "threads", "Secateur (steps/s)", "Tianshou (steps/s)", "ratio"]
    print(tabulate(rows, headers, "github", floatfmt=".3g"))


if __name__ == "__main__":
    main()
