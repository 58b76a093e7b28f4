"""What the commands share: opening a model, its properties and a policy."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from secateur import zoo
from secateur.api.factories import Arguments, resolved
from secateur.api.options import Labels, Names, listed, wants_estimates
from secateur.checking.control import Acting
from secateur.errors import InputError, Source
from secateur.files import PathLike, read_source
from secateur.policies.binding import Binding, Feature, split_commas
from secateur.policies.policy import Policy
from secateur.policies.storage import READABLE, load_policy
from secateur.prism.formulas import Property
from secateur.prism.program import Program
from secateur.prism.properties import read_properties
from secateur.prism.reader import read_program

Constants: TypeAlias = str | Mapping[str, Any] | None
Features: TypeAlias = str | Sequence[str | Feature] | None
Horizon: TypeAlias = int | str | None
BindingLike: TypeAlias = PathLike | Binding | Mapping[str, Any] | None

READING = ("policy_arg", "normalize", "activation", "weights")
"""The options of `open_policy`."""
BINDING = ("binding", "features", "actions", "disabled")
"""The options of `stated_binding`."""


@dataclass(frozen=True)
class Model:
    """A program, with the properties that the zoo keeps for it, and its PRISM text."""

    program: Program
    bundled: Source | None
    source: Source | None = None

    def properties(
        self, texts: Names, file: PathLike | None, needed: bool = True
    ) -> list[Property]:
        """With no texts, all the properties of the file or of the zoo."""
        source = read_source(file) if file else self.bundled
        properties = read_properties(self.program, listed(texts), source)
        if needed and not properties:
            raise InputError(
                "there is no property to check. Add --properties FILE, or one such as "
                f"--property 'P=? [ F \"{next(iter(self.program.labels), 'goal')}\" ]'"
            )
        return properties


def open_model(
    model: object, const: Constants, label: Labels = None, horizon: Horizon = None
) -> Model:
    labels = listed(label)
    if not isinstance(model, str | os.PathLike) or str(model).startswith("gym:"):
        from secateur.api.gym_models import open_gym

        return Model(open_gym(model, const_pairs(const), labels, horizon), None)
    if horizon is not None:
        raise InputError("--horizon is for a gym: model. Bound the property instead: F<=100.")
    given = {
        k: str(v).lower() if str(v) in ("True", "False") else str(v)
        for k, v in const_pairs(const).items()
    }
    if entry := zoo.find(model):
        if entry.game:
            raise InputError(
                f"{model} has no model. Try: secateur explain {entry.game} --policy {model}"
            )
        source = read_source(entry.file(".prism"))._replace(name=str(model))
        program = read_program(source, entry.constants | given, labels)
        return Model(program, read_source(entry.file(".props")), source)
    if Path(model).suffix.lower() in READABLE:
        raise InputError(f"{model} is a policy. Give the PRISM model first, and this by --policy.")
    if wants_estimates(model, None):
        raise InputError(
            f"{model} is no file. An environment with a transition table is named gym:{model}. "
            "Any other can only be simulated, by check, prune and explain."
        )
    source = read_source(model)
    return Model(read_program(source, given, labels), None, source)


def open_policy(policy: object, policy_arg: Arguments = None, **options: Any) -> Policy:
    """The options are those of `load_policy`."""
    if hasattr(getattr(policy, "__self__", None), "policy_class"):
        raise InputError("give the Stable-Baselines3 model itself, not one of its methods")
    opened = load_policy(resolved(policy, policy_arg), **options)
    return replace(opened, name=policy) if isinstance(policy, str) else opened


def way_of_acting(policy: Policy, stochastic: bool, epsilon: float | None) -> Acting:
    if stochastic and epsilon is not None:
        raise InputError("give --stochastic for a policy that samples, or --epsilon, not both")
    if stochastic and policy.scores == "values":
        raise InputError(
            f"{policy.name} gives Q-values, which are not logits. To check it as it explores, "
            "give its rate of random actions, as in --epsilon 0.05."
        )
    if stochastic and policy.scores == "ranks":
        raise InputError(
            f"{policy.name} is a tree or ends in ArgMax, so it has no logits to sample."
        )
    if epsilon is not None and not 0 <= epsilon <= 1:
        raise InputError(f"--epsilon is a probability from 0 to 1, not {epsilon}")
    return Acting(bool(stochastic or epsilon), epsilon or None)


def stated_binding(
    binding: BindingLike, features: Features, actions: Names, disabled: str | None
) -> Binding:
    """What the user says about the binding. Single options override a binding file."""
    if isinstance(binding, Binding):
        whole = Binding.from_dict(vars(binding))
    elif binding is None or isinstance(binding, Mapping):
        whole = Binding.from_dict(binding or {})
    else:
        whole = Binding.from_source(read_source(binding))
    options = {"features": features, "actions": actions, "disabled": disabled}
    return whole.overridden_by(Binding.from_dict(options))


def const_pairs(const: Constants) -> Mapping[str, Any]:
    if not isinstance(const, str):
        return const or {}
    given: dict[str, str] = {}
    for item in split_commas(const):
        name, _, value = (part.strip() for part in item.partition("="))
        if not (name and value):
            raise InputError(f"--const takes NAME=VALUE pairs, as in N=5,p=0.1, but has {item}")
        if ":" in value and "?" not in value:
            raise InputError(f"--const takes one value for {name}, not the range {value}")
        if given.setdefault(name, value) != value:
            raise InputError(f"--const gives {name} two values: {given[name]} and {value}")
    return given
