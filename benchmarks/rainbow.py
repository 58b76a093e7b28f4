"""Time Rainbow beside Tianshou's: the same network, batch, environments and updates per step.

Make Tianshou an environment of its own first, and give its Python:

    python -m venv peer && peer/bin/pip install tianshou ale-py opencv-python-headless
"""

import argparse
from itertools import islice, product
from pathlib import Path
from statistics import fmean
from subprocess import PIPE, Popen

from tabulate import tabulate

from secateur import threads
from secateur.api.rainbow import plan_run

# The more varied a game's frames, the slower Secateur learns. These go from plain to busy.
GAMES = ["Pong", "MsPacman", "SpaceInvaders", "BeamRider"]
PLAYED, TURNS, SECONDS = 8_000, 15, 2


def race(python: str, game: str, cores: int) -> tuple[float, float]:
    """Ours and theirs. They take turns, so that a slow spell of the machine falls on both."""
    script = Path(__file__).with_name("tianshou_rainbow.py")
    command = [python, str(script), game, str(cores), str(SECONDS)]
    run, _ = plan_run(game, device="cpu")
    with threads.using(cores), Popen(command, stdin=PIPE, stdout=PIPE, text=True) as peer:
        peer.stdout.readline()
        ours, theirs = [], []
        for speed in islice(run.speeds(PLAYED, SECONDS), TURNS):
            print(file=peer.stdin, flush=True)
            ours.append(speed)
            theirs.append(float(peer.stdout.readline()))
    return fmean(ours), fmean(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the Python of Tianshou's environment")
    parser.add_argument("--games", nargs="+", default=GAMES)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    options, rows = parser.parse_args(), []
    for game, cores in product(options.games, options.threads):
        mine, peer = race(options.python, f"ALE/{game}-v5", cores)
        rows.append([game, cores, mine, peer, mine / peer])
    headers = ["game", "threads", "Secateur (steps/s)", "Tianshou (steps/s)", "ratio"]
    print(tabulate(rows, headers, "github", floatfmt=".3g"))


if __name__ == "__main__":
    main()
