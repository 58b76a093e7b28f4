"""How small `shrink` and `distill` get, beside global l1 pruning and scikit-learn's trees.

All keep the same thresholds: each published property at its original value worsened by 0.01, and
where doing nothing is safe, 99% of the original reward. Each of our files is checked again.
"""

import argparse
import tempfile
import time
from itertools import count
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import secateur
from secateur.api.cases import Case
from secateur.checking.exploration import explore_policy
from secateur.checking.verification import Verifier
from secateur.policies.black_box import Function
from secateur.pruning.cuts import smallest_first
from secateur.pruning.units import count_weights

MODELS = ("taxi", "avoidance", "freeway", "crazy-climber", "stock-market")
HARMS = ("empty", "fall")


def thresholds(model: str) -> list[str]:
    found = []
    for answer in secateur.check(model, model).results:
        if answer.property.startswith("R"):
            bound = f">={0.99 * answer.value}"
        else:
            bound = (
                f"<={answer.value + 0.01}" if answer.name in HARMS else f">={answer.value - 0.01}"
            )
        found.append(answer.property.replace("=?", bound))
    return found


def baselines(model: str, properties: list[str]) -> tuple[int, int]:
    """The fewest weights of global l1 in steps of 0.1%, and the fewest leaves of scikit-learn."""
    case = Case(model, properties, {})
    network, control = (policy := case.policy(model)).network, case.task(policy).control
    verifier = Verifier(control, case.properties, "auto")
    cut = smallest_first(network, range(len(network.layers)))
    pruned = (cut(k / 1000) for k in range(1000, -1, -1))
    weights = count_weights(next(each for each in pruned if verifier.check(each).holds))
    rows = control.observe(explore_policy(control, network).states)
    labels, scores = network.logits(rows).argmax(axis=1), np.eye(network.outputs)
    for most in count(2):
        tree = DecisionTreeClassifier(max_leaf_nodes=most, random_state=0).fit(rows, labels)
        act = lambda x, tree=tree: scores[tree.predict(x, check_input=False)]  # noqa: E731
        if verifier.check(
            Function((), sizes=(network.inputs, network.outputs), function=act)
        ).holds:
            return weights, tree.get_n_leaves()
    raise AssertionError


def ours(command, model: str, properties: list[str], **options) -> tuple[int, float]:
    with tempfile.TemporaryDirectory() as folder:
        out, start = Path(folder, "policy.safetensors"), time.perf_counter()
        size, _ = command(model, model, properties, out=out, **options).history[-1]
        seconds = time.perf_counter() - start
        assert secateur.check(model, out, properties).holds
    return size, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    rows, ratios = [], []
    for name in parser.parse_args().models:
        properties = thresholds(model := f"zoo:{name}")
        weights, leaves = baselines(model, properties)
        runs = [
            ours(secateur.shrink, model, properties),
            ours(secateur.shrink, model, properties, repair=True),
            ours(secateur.distill, model, properties),
        ]
        pairs = zip((weights, weights, leaves), runs, strict=True)
        ratios.append([base / max(size, 1) for base, (size, _) in pairs])
        cells = [
            f"{n:,} ({r:,.1f}x, {s:.0f} s)" for (n, s), r in zip(runs, ratios[-1], strict=True)
        ]
        rows.append([name, f"{weights:,}", *cells[:2], f"{leaves:,}", cells[2]])
        print(*rows[-1], sep="  ", flush=True)
    means = [f"{geometric_mean(each):,.1f}x" for each in zip(*ratios, strict=True)]
    rows.append(["geometric mean", "", *means[:2], "", means[2]])
    headers = ["", "global l1", "shrink", "shrink --repair", "scikit-learn", "distill"]
    print(tabulate(rows, headers, "github", disable_numparse=True))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
