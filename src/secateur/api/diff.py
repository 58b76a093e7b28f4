"""`secateur diff`."""

import os
from pathlib import Path
from typing import Any, Unpack

from secateur.api.cases import Case, Options
from secateur.api.factories import is_factory
from secateur.api.inputs import open_policy
from secateur.api.options import Names
from secateur.api.running import command
from secateur.checking.blame import DiffResult, Side, compare
from secateur.checking.control import Control
from secateur.errors import InputError
from secateur.policies.binding import Binding
from secateur.policies.fitting import fit
from secateur.policies.policy import Policy
from secateur.policies.storage import STATE_DICTS


@command
def diff(
    model: object,
    policy: object,
    against: object,
    property: Names = None,
    **options: Unpack[Options],
) -> DiffResult:
    """Share the change in one property, from `policy` to `against`, among the states.

    The options are those of `check`. Each goes to whichever of the two policies needs it.
    """
    case = Case(model, property, options)
    if len(case.properties) > 1:
        titles = "; ".join(each.title for each in case.properties)
        raise InputError(f"diff explains one property. Give --property with one of: {titles}")
    first, second = _bound(case, _opened(case, policy, against))
    if set(first.binding.actions) != set(second.binding.actions):
        each = [f"{one.name} has {', '.join(one.binding.actions)}" for one in (first, second)]
        raise InputError(f"the two policies must have the same actions. {'; '.join(each)}.")
    control = case.task(first).control
    other = Side(Control(control.space, second.binding, True), second.network)
    return compare(Side(control, first.network), other, case.properties[0], case.engine)


def _opened(case: Case, *policies: object) -> list[Policy]:
    """An option that neither policy takes goes to both, which then say so."""
    takes = [_options_for(policy) for policy in policies]
    unwanted = case.reading.keys() - set().union(*takes)
    chosen: list[dict[str, Any]] = [{k: case.reading[k] for k in own | unwanted} for own in takes]
    return [open_policy(policy, **own) for policy, own in zip(policies, chosen, strict=True)]


def _options_for(policy: object) -> set[str]:
    if is_factory(policy):
        return {"policy_arg", "normalize"}
    if not isinstance(policy, str | os.PathLike):
        return {"normalize"} if hasattr(policy, "get_vec_normalize_env") else set()
    suffix = Path(policy).suffix.lower()
    if suffix in STATE_DICTS:
        return {"activation", "weights"}
    return {"normalize"} if suffix == ".zip" else set()


def _bound(case: Case, policies: list[Policy]) -> list[Policy]:
    """Flags that one policy needs leave the other's own features and actions alone."""
    needed = not all(policy.binding.features for policy in policies)
    rule = Binding(disabled=case.stated.disabled)
    return [
        fit(policy, rule if needed and policy.binding.features else case.stated, case.program)
        for policy in policies
    ]
