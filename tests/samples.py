"""Small models and networks that several tests use."""

import os
import random
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from secateur import Binding, Layer, Network, Policy

# From 0, the goal is 2 and the pit is 3. Going wins with 0.81, and waiting wins surely.
WALK = """mdp
module walk
  s : [0..3] init 0;
  [go]   s<2 -> 0.9:(s'=s+1) + 0.1:(s'=3);
  [wait] s<2 -> 0.5:(s'=0) + 0.5:(s'=s+1);
endmodule
label "goal" = s=2;
rewards "steps" s<2 : 1; endrewards
"""

GRID = """mdp
module robot
  x : [0..4] init 0;
  y : [0..4] init 0;
  [east]  x<4 & !over -> 0.8:(x'=x+1) + 0.2:(y'=min(y+1,4));
  [north] y<4 & !over -> 0.8:(y'=y+1) + 0.2:(x'=min(x+1,4));
  [west]  x>0 & !over -> 0.7:(x'=x-1) + 0.3:(y'=min(y+1,4));
endmodule
formula hole = (x=2 & y=2) | (x=1 & y=3) | (x=4 & y=1);
formula over = hole | (x=4 & y=4);
label "goal" = x=4 & y=4;
label "hole" = hole;
"""

VARIABLES, ACTIONS = ["a0", "a1", "b0", "b1", "c0", "c1"], ["left", "right", "wait"]


def random_model(seed, uncontrolled):
    rng = random.Random(seed)

    def condition():
        a, b = rng.sample(VARIABLES, 2)
        return rng.choice([f"{a}<{b}", f"{a}+{b}={rng.randint(1, 3)}", f"({a}=1 & {b}!=2)"])

    def updates(own):
        weights = [rng.randint(1, 5) for _ in range(rng.randint(1, 3))]
        values = ["mod({}+1,3)", "min({}+1,2)", "max({}-1,0)", "2-{}"]
        return " + ".join(
            f"{w}/{sum(weights)}:({rng.choice(own)}'={rng.choice(values).format(rng.choice(VARIABLES))})"
            for w in weights
        )

    lines = ["mdp"]
    for module in "abc":
        own = [f"{module}0", f"{module}1"]
        lines += [f"module {module}", *(f"{v} : [0..2] init {rng.randint(0, 2)};" for v in own)]
        for action in ACTIONS if module == "a" else rng.sample(ACTIONS, 2):
            guard = condition()
            lines.append(f"[{action}] !({guard}) -> {updates(own)};")
            if rng.random() < 0.8:
                lines.append(f"[{action}] {guard} -> {updates(own)};")
        if uncontrolled and module != "a":
            lines.append(f"[{'gust' if module == 'b' else ''}] {condition()} -> {updates(own)};")
        lines.append("endmodule")
    rewards = "".join(f"[{action}] {condition()} : {rng.randint(1, 9)};" for action in ACTIONS)
    lines += [f'label "goal" = {condition()} & {condition()};', f'label "safe" = !({condition()});']
    return "\n".join([*lines, f"rewards {rewards} endrewards"])


def shared(name):
    """A folder of public data beside the checkout. Without it a test is skipped, but not in CI."""
    folder = Path(__file__).parents[2] / "shared" / name
    if not folder.is_dir() and not os.environ.get("SECATEUR_REQUIRE_SHARED"):
        pytest.skip(f"{folder} is absent", allow_module_level=True)
    return folder


def binding(features, actions, disabled=None):
    return Binding.from_dict({"features": features, "actions": actions, "disabled": disabled})


def constant_policy(scores, features, actions, disabled=None):
    """A policy with the same scores everywhere."""
    bound = binding(features, actions, disabled)
    layer = Layer(np.zeros((len(scores), bound.inputs), np.float32), np.float32(scores))
    return Policy(Network((layer,)), bound)


def random_network(widths, seed, activation="relu", alpha=0.0):
    rng = np.random.default_rng(seed)
    parts = [
        (np.float32(rng.normal(size=(m, n)) / n**0.5), np.float32(rng.normal(size=m) / 4))
        for n, m in pairwise(widths)
    ]
    return Network((*(Layer(*each, activation, alpha) for each in parts[:-1]), Layer(*parts[-1])))


def grid_policy(seed=3):
    return Policy(random_network([2, 12, 10, 3], seed), binding("x,y", "east,north,west", "mask"))


def plain_scores(network, observations):
    """A ReLU network in double precision, the slow and obvious way."""
    x = np.array(observations, float)
    for layer in network.layers[:-1]:
        x = np.maximum(x @ layer.weights.astype(float).T + layer.bias, 0)
    return x @ network.layers[-1].weights.astype(float).T + network.layers[-1].bias


def random_policy(seed, rule="mask"):
    """For `random_model`."""
    return Policy(random_network([6, 16, 3], seed), binding(VARIABLES, ACTIONS, rule))


def table_policy(picks, actions, disabled=None):
    """The action for each value of `s`, by its name."""
    weights = np.float32([[pick == action for pick in picks] for action in actions])
    feature = {"expression": "s", "one_hot": [0, len(picks) - 1]}
    network = Network((Layer(weights, np.zeros(len(actions), np.float32)),))
    return Policy(network, binding([feature], actions, disabled))
