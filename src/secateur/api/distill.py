"""`secateur distill`."""

import os
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from secateur.api.cases import Case, Options
from secateur.api.factories import is_factory
from secateur.api.options import Names, require_number, require_whole
from secateur.api.origins import code_files, require_inputs_spared
from secateur.api.running import command
from secateur.checking.search import Search
from secateur.errors import InputError
from secateur.files import PathLike, require_writable
from secateur.policies.binding import Binding, Feature
from secateur.policies.storage import SUFFIXES, save_policy
from secateur.prism.program import Program
from secateur.report import distilled
from secateur.surrogate.distillation import DistillResult, smallest_tree

_GYM_COLUMNS = ("row", "col", "passenger", "destination", "s")


@command
def distill(
    model: object,
    policy: object,
    property: Names = None,
    *,
    tolerance: float = 0,
    variables: Names = None,
    budget: float = 300,
    seed: int = 0,
    out: PathLike | None = None,
    export: PathLike | Sequence[PathLike] = (),
    **options: Unpack[Options],
) -> DistillResult:
    """Find the smallest decision tree that keeps every property, or raise `NotKeptError`.

    The keywords are the command's options, and those of `check`.
    """
    start = time.monotonic()
    require_number(tolerance=tolerance, budget=budget)
    require_whole(0, seed=seed)
    require_writable(out, SUFFIXES)
    case = Case(model, property, options)
    for path in (exports := [export] if isinstance(export, str | os.PathLike) else export):
        _require_exportable(path, case)
    bound = case.policy(policy)
    if is_factory(policy) or (isinstance(model, str) and re.match(r"gym:[\w.]+:", model)):
        # The named module may rely on any that has been imported, in this call or before it.
        require_inputs_spared({"export": export}, code_files({"policy": policy}, set()).values())
    columns = Binding.from_dict({"features": variables}).features or _variables(case.program)
    search = Search(case.task(bound), bound.network, tolerance, start + budget, seed, columns)
    result = smallest_tree(search)
    provenance = {"distilled": bound.name, "verified": case.certificate(result.tree, tolerance)}
    text = case.source.text if case.source else ""
    result = replace(result, policy=replace(result.policy, provenance=provenance), model_text=text)
    if out:
        save_policy(result.policy, out)
    for path in exports:
        distilled.export(result, path)
    return result


def _require_exportable(path: PathLike, case: Case) -> None:
    require_writable(path, distilled.SUFFIXES)
    if Path(path).suffix.lower() == ".prism" and not case.source:
        raise InputError(f"cannot write {path}: {case.program.name} is not a PRISM model")


def _variables(program: Program) -> tuple[Feature, ...]:
    """In a Gymnasium environment, only what the observation says."""
    if program.episodes:
        return tuple(Feature(name) for name in _GYM_COLUMNS if name in program.scope.names)
    return tuple(Feature(variable.name) for variable in program.variables)
