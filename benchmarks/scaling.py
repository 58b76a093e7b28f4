"""Large models, tenfold work and two workers, as Markdown tables. It wants two idle cores.

`python benchmarks/scaling.py CORPUS`, where the folder holds the conformance cases.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import psutil
import stormpy as sp
from cases import INPUTS
from tabulate import tabulate
from timing import race

import secateur
from secateur import threads
from secateur.api.cases import Case
from secateur.checking.chain import Chain
from secateur.checking.exploration import explore_model


class Run(NamedTuple):
    seconds: float
    gibibytes: float
    result: dict


def command(*words, cores=1):
    """A whole command, with the peak memory of its own process."""
    line = [sys.executable, "-m", "secateur", *map(str, words), "--json"]
    settings, start = os.environ | {"OMP_NUM_THREADS": str(cores)}, time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process, peak = psutil.Popen(line, env=settings, stdout=output), 0
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        output.seek(0)
        return Run(seconds, peak / 2**30, json.load(output))


def building(corpus):
    """From the text to the whole matrix, with no labels and no rewards."""
    yield "model", "states", "Secateur (s)", "Storm (s)", "ratio"
    ratios = []
    for case in json.loads((corpus / "cases.json").read_text()):
        if case["size"] != "large":
            continue
        file, constants = corpus / case["model"], case["constants"]

        def ours(file=file, constants=constants):
            with threads.using(1):
                space = Case(file, None, {"const": constants}, needed=False).space()
                return Chain(space, explore_model(space)).matrix.states

        def storm(file=file, constants=constants):
            program = sp.parse_prism_program(file)
            if constants:
                program, _ = sp.instantiate_constants(program, constants, [])
            return sp.build_model[float](program, options=sp.BuilderOptions()).nr_states

        mine, theirs = race(ours, storm, seconds=4)
        ratios.append(theirs / mine)
        yield file.stem, f"{case['states']:,}", mine, theirs, ratios[-1]
    yield "geometric mean", None, None, None, geometric_mean(ratios)


def avoid(width, height, cores=1, property='P=? [ F<=100 "collision" ]'):
    """The 8 x 8 policy, with its coordinates stretched to the grid."""
    policy = secateur.load_policy(INPUTS / "avoidance8.safetensors")
    sides = {"x": width, "y": height}
    features = tuple(
        replace(each, scale=7 / (sides.get(each.expression[-1], 8) - 1))
        for each in policy.binding.features
    )
    with tempfile.TemporaryDirectory() as folder:
        file, const = Path(folder, "policy.safetensors"), f"xMax={width - 1},yMax={height - 1}"
        secateur.save_policy(
            replace(policy, binding=replace(policy.binding, features=features)), file
        )
        words = ("zoo:avoidance", "--policy", file, "--const", const, "--property", property)
        return command("check", *words, cores=cores)


def avoidance(_):
    yield "grid", "states", "transitions", "one thread (s)", "two (s)", "GiB", "probability"
    for side in (13, 15):
        one, two = (avoid(side, side, cores) for cores in (1, 2))
        assert one.result == two.result
        counts = [f"{one.result[key]:,}" for key in ("states", "transitions")]
        peak, value = max(one.gibibytes, two.gibibytes), one.result["results"][0]["value"]
        yield side, *counts, one.seconds, two.seconds, peak, value


SWEEP = ("prune", "zoo:avoidance", "--policy", "zoo:avoidance", "--method", "random")
PONG = ("ALE/Pong-v5", "--policy", "zoo:pong")


def explained(recipe):
    for episodes in (6, 60):
        yield command(
            "explain", *PONG, "--recipe", recipe, "--episodes", episodes, "--max-steps", 1000
        )


def growth(_):
    yield "work", "from", "to", "first (s)", "time", "memory"
    unbounded = 'R=? [ F "collision" ]'
    for name, size, runs in (
        ("states", lambda r: r["states"], (avoid(*grid) for grid in ((9, 9), (16, 11)))),
        (
            "states, unbounded",
            lambda r: r["states"],
            (avoid(*grid, property=unbounded) for grid in ((9, 8), (13, 12))),
        ),
        ("points", lambda r: len(r["points"]), (command(*SWEEP, "--samples", n) for n in (1, 10))),
        ("frames", lambda r: r["rows"], explained("small")),
        ("frames, published recipe", lambda r: r["rows"], explained("paper")),
    ):
        small, large = runs
        sizes = [f"{size(run.result):,}" for run in (small, large)]
        ratios = large.seconds / small.seconds, large.gibibytes / small.gibibytes
        yield name, *sizes, small.seconds, *ratios


def workers(_):
    yield "work", "--jobs 1 (s)", "--jobs 2 (s)", "ratio"
    for name, words in (("sweep", SWEEP), ("rollouts", ("check", *PONG))):
        one, two = (command(*words, "--jobs", jobs) for jobs in (1, 2))
        assert one.result == two.result
        yield name, one.seconds, two.seconds, one.seconds / two.seconds


def main():
    tables = {each.__name__: each for each in (building, avoidance, growth, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--table", action="append", choices=tables)
    options = parser.parse_args()
    for name in options.table or tables:
        rows = list(tables[name](options.corpus))
        print(tabulate(rows, "firstrow", "github", floatfmt=".3g"), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
