"""`secateur prune`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from secateur.api.cases import AllOptions, Case
from secateur.api.inputs import way_of_acting
from secateur.api.options import (
    Labels,
    Names,
    is_game,
    only_given,
    refuse_options,
    require_number,
    require_whole,
    wants_estimates,
)
from secateur.api.running import command, require_known, resumable
from secateur.checking.task import Task
from secateur.errors import InputError, require_one_of
from secateur.extras import require_extra
from secateur.files import PathLike, require_writable
from secateur.policies.binding import split_commas
from secateur.policies.storage import require_savable, save_policy
from secateur.pruning.importance import importance
from secateur.pruning.plan import FILLS, Amounts, Method, Plan, read_amounts
from secateur.pruning.results import PruneResult
from secateur.pruning.sweep import Sweep
from secateur.report.spreadsheet import write_csv

if TYPE_CHECKING:
    from secateur.checking.simulation import Simulation

_AMOUNTS = "0:1:0.01"


@command
@resumable
def prune(
    model: object,
    policy: object,
    property: Names = None,
    method: Method | Sequence[Method] = "l1",
    *,
    measure: Names = None,
    layer: int | str = 1,
    amounts: Amounts = _AMOUNTS,
    samples: int = 10,
    seed: int = 0,
    cut: Names = None,
    fill: str = "zero",
    shapley: bool = False,
    tolerance: float = 0,
    name: Labels = None,
    csv: PathLike | None = None,
    plot: PathLike | None = None,
    out: PathLike | None = None,
    stochastic: bool = False,
    epsilon: float | None = None,
    **options: Unpack[AllOptions],
) -> PruneResult[Any]:
    """Check the policy again after each cut or, with a `measure`, simulate it again.

    A method is `l1`, `random`, `neuron`, `feature`, or a function `(weights, amount)` or
    `(weights)` that gives a mask, True where a weight is kept. The rest are the command's options,
    and those of `check`.
    """
    require_known(options, AllOptions)
    require_one_of("fill", fill, FILLS)
    require_number(tolerance=tolerance)
    require_whole(1, samples=samples)
    require_whole(0, seed=seed)
    require_writable(csv, [".csv"])
    require_writable(plot, [".png", ".svg", ".pdf"])
    methods = [method] if isinstance(method, str) or callable(method) else list(method)
    chosen = split_commas(cut) if isinstance(cut, str) else cut or ()
    if (shapley or fill != "zero") and "feature" not in methods:
        raise InputError("--shapley and --fill are about features, so they need --method feature")
    if tolerance and not shapley:
        raise InputError("--tolerance is for the minimal set of features, so it needs --shapley")
    own = {"property": property, "stochastic": stochastic, "epsilon": epsilon, "seed": seed}
    played = only_given({**options, **own, "shapley": shapley})
    if is_game(model):
        if set(methods) != {"feature"}:
            raise InputError(
                "in a game, prune erases objects from the agent's view: give --method feature"
            )
        require_extra("atari", "playing a game")
        from secateur.api.estimates import GameTrial

        changed: dict[str, Any] = {
            "layer": str(layer) != "1",
            "amounts": str(amounts) != _AMOUNTS,
            "samples": samples != 10,
        }
        trial = GameTrial(
            str(model), policy, measure, out=out, fill=fill != "zero", **changed, **played
        )
        return _written(trial.prune(chosen, name), csv, plot)
    refuse_options({"name": name}, (), "anything but a game")
    judge: Task | Simulation
    if wants_estimates(model, measure):
        from secateur.api.simulators import open_simulation

        judge, bound = open_simulation(model, policy, measure, played)
    else:
        case = Case(model, property, options)
        bound = case.policy(policy)
        judge = case.task(bound, way_of_acting(bound, stochastic, epsilon))
    require_savable(bound, out)
    zeros = np.zeros(bound.binding.inputs)
    plan = Plan(bound, methods, layer, read_amounts(amounts), samples, seed, chosen, zeros)
    jobs = plan.jobs()
    if out and len(jobs) > 1:
        raise InputError(
            f"--out saves one policy, and this sweep has {len(jobs):,} points. Give one method, "
            "one layer and one amount (with --samples 1 for random, or --cut NAME for feature)."
        )
    if fill == "mean":
        plan = replace(plan, fill=judge.mean_inputs(bound.network))
    sweep = Sweep(judge, plan)
    result, pruned = sweep.run_one() if out else (sweep.run(), bound.network)
    result = replace(result, fill=fill)
    if shapley:
        assert isinstance(judge, Task)
        credits = importance(judge, bound.network, plan.fills(), tolerance, samples, seed)
        result = replace(result, shapley=credits)
    if out:
        cuts = [*bound.provenance.get("pruned", ()), jobs[0].cut.describe()]
        provenance = {**bound.provenance, "pruned": cuts}
        provenance.pop("verified", None)
        save_policy(replace(bound, network=pruned, provenance=provenance), out)
    return _written(result, csv, plot)


def _written(
    result: PruneResult[Any], csv: PathLike | None, plot: PathLike | None
) -> PruneResult[Any]:
    if csv:
        write_csv(result, csv)
    if plot:
        from secateur.report.figures import write_plot

        write_plot(result, plot)
    return result
