"""A policy's binding, completed and held against its network and a model."""

import re
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING

from secateur.errors import InputError, UnsupportedError, require_one_of, suggest
from secateur.policies.binding import Binding, Feature
from secateur.policies.black_box import BlackBox
from secateur.policies.policy import Policy
from secateur.prism.program import Program

if TYPE_CHECKING:
    from secateur.environments.simulator import Simulator

_STACKED = (
    "If it was trained on a stack of {} observations, it is frame-stacked, and an exact check "
    "needs a policy without memory."
)


def fit(policy: Policy, stated: Binding, program: Program) -> Policy:
    """The policy with a whole binding, which also carries its encoding."""
    binding = _environments_own(policy, program).overridden_by(policy.binding).overridden_by(stated)
    _require_stated(policy, binding, program)
    require_actions(binding, program)
    if program.episodes:
        binding = replace(binding, disabled=_rule_in_gym(policy, stated, program))
    return _sized(policy, with_ranges(binding, program))


def fit_to_simulator(policy: Policy, simulator: "Simulator", stated: Binding) -> Policy:
    """A policy with no binding takes the observation as it is, and numbers its actions as the
    environment does. What is `stated` only gives those other names."""
    names = tuple(each.expression for each in stated.features)
    if len(set(names)) < len(names) or not all(
        x.is_plain and x.expression.isidentifier() for x in stated.features
    ):
        raise InputError(
            "in a simulated environment, --features gives each of the observation's values a name "
            "of its own. Expressions and encodings belong in the policy's own binding."
        )
    if stated.disabled not in (None, "mask"):
        raise InputError(
            f"--disabled {stated.disabled} is not for an environment, which has its own rule"
        )
    for flag, given, own in (
        ("--features", names, simulator.names),
        ("--actions", stated.actions, simulator.actions),
    ):
        if given and len(given) != len(own):
            raise InputError(
                f"{flag} has {len(given)} names, for {simulator.name}'s {', '.join(own)}"
            )
    simulator.names = names or simulator.names
    simulator.actions = stated.actions or simulator.actions
    encodes = not all(each.is_plain for each in policy.encoding)
    features = tuple(map(Feature, simulator.names)) if encodes else observed_in(simulator)
    binding = Binding(features, simulator.actions).overridden_by(policy.binding)
    if simulator.binding and policy.binding.features not in ((), simulator.binding.features):
        raise InputError(f"{policy.name} has other features. Give make_env its binding.")
    if sorted(binding.actions) != sorted(simulator.actions):
        raise InputError(
            f"{policy.name} has the actions {', '.join(binding.actions)}, and {simulator.name} has "
            f"{', '.join(simulator.actions)}. Give --actions, in the environment's order."
        )
    return _sized(policy, binding.overridden_by(Binding(disabled=stated.disabled)))


def observed_in(simulator: "Simulator") -> tuple[Feature, ...]:
    """The features of a policy that takes the observation as it is."""
    return simulator.binding.features if simulator.binding else tuple(map(Feature, simulator.names))


def _sized(policy: Policy, binding: Binding) -> Policy:
    features = _encoded(binding.features, policy)
    binding, network = replace(binding, features=features), policy.network
    if isinstance(network, BlackBox):
        network = network.fitted(binding.inputs, len(binding.actions))
    if binding.inputs != network.inputs:
        raise _miscount(
            f"{policy.name} has {network.inputs} inputs", network.inputs, features, binding.inputs
        )
    if len(binding.actions) != network.outputs:
        raise InputError(
            f"{policy.name} has {network.outputs} outputs, but {len(binding.actions)} actions "
            f"are named: {', '.join(binding.actions)}"
        )
    return replace(policy, network=network, binding=binding, encoding=())


def require_actions(binding: Binding, program: Program) -> None:
    for action in binding.actions:
        if action not in program.action_names:
            advice = suggest(action, program.action_names)
            raise InputError(f"{program.name} has no action {action}. {advice}")


def with_ranges(binding: Binding, program: Program) -> Binding:
    """`one_hot(x)` has an input for each value of the variable."""
    ranges = {variable.name: (variable.low, variable.high) for variable in program.variables}

    def resolved(feature: Feature) -> Feature:
        if not (found := re.fullmatch(r"one_?hot\(\s*(.*?)\s*\)", feature.expression)):
            return feature
        require_one_of("variable", found[1], ranges)
        return Feature(found[1], one_hot=ranges[found[1]])

    return replace(binding, features=tuple(map(resolved, binding.features)))


def _environments_own(policy: Policy, program: Program) -> Binding:
    """A Gymnasium environment numbers its actions, and its observation is `s`. That settles the
    inputs too, if the policy takes raw observations."""
    if program.episodes is None:
        return Binding()
    network, states = policy.network, program.variables[0].high + 1
    raw = isinstance(network, BlackBox) and network.inputs <= 1
    stored = [each for each in policy.binding.features if each.expression == "s"]
    if len(own := policy.encoding or stored) == 1 and (known := own[0].one_hot):
        if known[1] + 1 != states:
            raise InputError(
                f"{policy.name} was trained on {known[1] + 1} observations, and {program.name} has "
                f"{states}. Give the environment's keywords from training by --const."
            )
        raw = True
    return Binding((Feature("s"),) if raw else (), tuple(each.name for each in program.actions))


def _rule_in_gym(policy: Policy, stated: Binding, program: Program) -> str | None:
    """Every action is enabled, except for a policy that was made to obey the action mask."""
    if policy.binding.disabled != "mask":
        return None
    if not (stated.disabled or (program.episodes and program.episodes.allowed)):
        raise InputError(
            f"{policy.name} was trained with action masks, and {program.name} offers none. Give "
            "the environment with its action_masks() in Python or, if those allowed every action, "
            "add --disabled mask."
        )
    return stated.disabled or "mask"


def _require_stated(policy: Policy, binding: Binding, program: Program) -> None:
    if binding.features and binding.actions:
        return
    network = policy.network
    everything = ["one_hot(s)"] if program.episodes else [each.name for each in program.variables]
    features = [feature.expression for feature in binding.features] or everything
    actions = binding.actions or [action.name for action in program.actions if action.name]
    inputs = f"{len(policy.encoding) or network.inputs or ''} inputs".strip()
    rule = "" if program.episodes else f" --disabled {binding.disabled or 'mask'}"
    outputs = f"{network.outputs or ''} outputs".strip()
    raise InputError(
        f"{policy.name} does not say what its {inputs} and {outputs} mean.\n"
        "  Add these flags, with the names in the order used in training:\n"
        f"    --features {shlex.quote(','.join(features))} "
        f"--actions {shlex.quote(','.join(actions))}{rule}"
    )


def _encoded(features: tuple[Feature, ...], policy: Policy) -> tuple[Feature, ...]:
    """The features give the environment's observation, which the policy then encodes."""
    encoding = policy.encoding
    if all(each.is_plain for each in encoding):
        return features
    if len(features) != len(encoding):
        places = ", ".join(each.expression for each in encoding)
        what = f"{policy.name} observes {len(encoding)} values ({places})"
        raise _miscount(what, len(encoding), features, len(features))
    joined = []
    for feature, then in zip(features, encoding, strict=True):
        if then.is_plain or feature.is_plain or feature.one_hot == then.one_hot is not None:
            joined.append(
                feature if then.is_plain else replace(then, expression=feature.expression)
            )
        elif feature.one_hot or then.one_hot or feature.clip or not feature.scale:
            raise UnsupportedError(
                f"{policy.name} encodes {feature.expression} itself, so give it as it is"
            )
        else:
            offset, scale = feature.offset + then.offset / feature.scale, feature.scale * then.scale
            joined.append(replace(feature, offset=offset, scale=scale, clip=then.clip))
    return tuple(joined)


def _miscount(what: str, wanted: int, features: tuple[Feature, ...], given: int) -> InputError:
    names = ", ".join(feature.expression for feature in features)
    advice = f"\n  {_STACKED.format(wanted // given)}" if wanted % given == 0 else ""
    return InputError(f"{what}, but the features give {given}: {names}{advice}")
