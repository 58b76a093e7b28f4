"""How well `explain`'s small trees imitate and play, beside the published recipe.

It needs the published A3C agents' folders, each with a model.safetensors. Each agent and seed
prints a line of JSON, and takes some ten minutes.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import secateur
from secateur.api.agents import open_agent
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.surrogate.fidelity import measure_fidelity
from secateur.surrogate.paper.cart import fit_tree
from secateur.surrogate.paper.table import record
from secateur.surrogate.small.fitting import Fitter
from secateur.surrogate.small.games import GameSubject

# The game, the factory, and the leaves to play with.
AGENTS = {
    "a3c-gru-pong": ("ALE/Pong-v5", "examples.a3c:Recurrent", 64),
    "a3c-ff-breakout": ("ALE/Breakout-v5", "examples.a3c:FeedForward", 512),
    "zoo:pong": ("ALE/Pong-v5", None, 64),
}
FRESH = range(15_000_000, 15_000_100)


class Replayer:
    """Takes a table's actions again, so that the published recipe sees the same episodes."""

    def __init__(self, table):
        self.table, self.starts = table, iter(table.first_row)

    def start(self, episodes):
        """The groups of episodes come in order."""
        return (np.fromiter(self.starts, int, episodes),)

    def act(self, frames, memory):
        return np.eye(len(self.table.actions))[self.table.action[memory[0]]], (memory[0] + 1,)


def published_accuracy(data) -> float:
    table = record(
        data.game, CheckedAgent(Replayer(data), "replay", data.actions), len(data.outcomes)
    )
    assert np.array_equal(table.screen, data.screen)
    split = table.training_rows
    tree = fit_tree(table.features[:split], table.action[:split], len(data.actions), data.game.seed)
    return measure_fidelity(table, tree.probabilities(table.features[split:]).argmax(axis=1)).unseen


def score(outcomes) -> tuple[float, float]:
    """The mean, and its standard error."""
    scores = np.array([each.score for each in outcomes])
    return float(scores.mean()), float(scores.std(ddof=1) / len(scores) ** 0.5)


def measure(name: str, folder: Path, seed: int, timed: bool, brief: bool) -> dict:
    env, factory, leaves = AGENTS[name]
    arguments = factory and {"weights": str(folder / name / "model.safetensors")}
    case, start = (
        {"env": env, "policy": factory or name, "policy_arg": arguments, "seed": seed},
        time.process_time(),
    )
    result = secateur.explain(**case)
    found = {"agent": name, "seed": seed, "seconds": time.process_time() - start}
    data, found["edit_test"] = result.table, result.to_dict()["edit_test"]
    if brief:
        return found
    if timed:
        start = time.process_time()
        found["paper"] = secateur.explain(**case, recipe="paper").fidelity.unseen
        found["paper_seconds"] = time.process_time() - start
    else:
        found["paper"] = published_accuracy(data)
    found["repeat"] = result.fidelity.repeat
    for last_action in (False, True):
        for size in (64, 1024):
            tree = Fitter(data, last_action, seed).imitate(size).tree
            fidelity = measure_fidelity(data, tree.act(data.features[data.training_rows :]))
            found[f"imitate {size}{' last' * last_action}"] = fidelity.unseen, fidelity.changes
    agent = open_agent(case["policy"], data.game, arguments, None, None)
    subject = GameSubject(data.game, data.cast, agent, data.restarts)
    found["play"] = score(
        subject.outcomes(FRESH, Fitter(data, False, seed).play(subject, leaves).tree)
    )
    if seed == 0:
        found |= {"own": score(subject.outcomes(FRESH)), "random": score(subject.by_chance(FRESH))}
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--agents", nargs="+", default=list(AGENTS), choices=list(AGENTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--timed", action="store_true", help="run the whole published recipe too")
    parser.add_argument("--brief", action="store_true", help="stop after the edit test")
    options = parser.parse_args()
    sys.path.append(str(Path(__file__).parents[1]))
    with threadpool_limits(1):
        for name in options.agents:
            for seed in options.seeds:
                print(
                    json.dumps(measure(name, options.folder, seed, options.timed, options.brief)),
                    flush=True,
                )
