"""`secateur shrink`."""

import time
from dataclasses import replace
from typing import Unpack

from secateur.api.cases import Case, Options
from secateur.api.inputs import way_of_acting
from secateur.api.options import Names, require_number, require_whole
from secateur.api.running import command
from secateur.checking.search import Search
from secateur.errors import UnsupportedError
from secateur.files import PathLike, require_writable
from secateur.policies.black_box import BlackBox
from secateur.policies.storage import SUFFIXES, save_policy
from secateur.pruning.shrinking import ShrinkResult, sparsest


@command
def shrink(
    model: object,
    policy: object,
    property: Names = None,
    *,
    tolerance: float = 0,
    repair: bool = False,
    budget: float = 300,
    seed: int = 0,
    out: PathLike | None = None,
    stochastic: bool = False,
    epsilon: float | None = None,
    **options: Unpack[Options],
) -> ShrinkResult:
    """Find the sparsest network that keeps every property, or raise `NotKeptError`.

    The keywords are the command's options, and those of `check`.
    """
    start = time.monotonic()
    require_number(tolerance=tolerance, budget=budget)
    require_whole(0, seed=seed)
    require_writable(out, SUFFIXES)
    case = Case(model, property, options)
    bound = case.policy(policy)
    if isinstance(bound.network, BlackBox):
        raise UnsupportedError(
            f"{bound.name} is not a plain multilayer perceptron, which shrink needs. "
            "distill takes any policy."
        )
    task = case.task(bound, way_of_acting(bound, stochastic, epsilon))
    result = sparsest(Search(task, bound.network, tolerance, start + budget, seed), bound, repair)
    made = {
        "shrunk": "refitted" if repair else "zeroed",
        "verified": case.certificate(result.shrunk, tolerance),
    }
    result = replace(result, policy=replace(result.policy, provenance={**bound.provenance, **made}))
    if out:
        save_policy(result.policy, out)
    return result
