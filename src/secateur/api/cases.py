"""A model with its properties, and the options for a policy in it."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypedDict

from secateur.api.factories import Arguments
from secateur.api.inputs import (
    BINDING,
    READING,
    BindingLike,
    Constants,
    Features,
    Horizon,
    const_pairs,
    open_model,
    open_policy,
    stated_binding,
)
from secateur.api.options import Labels, Names, listed, picked, refuse_options
from secateur.api.running import Resuming, Running, require_known
from secateur.checking.control import GREEDY, Acting
from secateur.checking.results import CheckResult
from secateur.checking.solver import ENGINES
from secateur.checking.task import Task
from secateur.environments.space import StateSpace
from secateur.environments.tables import CompiledModel
from secateur.errors import require_one_of
from secateur.files import PathLike
from secateur.policies.fitting import fit
from secateur.policies.policy import Policy


class Options(Running, total=False):
    """The keywords that `prune`, `shrink`, `diff` and `distill` have in common with `check`."""

    properties: PathLike | None
    const: Constants
    label: Labels
    horizon: Horizon
    normalize: object
    activation: str | None
    weights: str | None
    policy_arg: Arguments
    features: Features
    actions: Names
    disabled: str | None
    binding: BindingLike
    engine: str


class Playing(TypedDict, total=False):
    """The keywords of `check` and `prune` for an environment that is simulated."""

    episodes: int | None
    max_steps: int | None
    sticky: float | None
    preprocessing: str | None
    white: int | None


class AllOptions(Options, Playing, Resuming, total=False):
    pass


class Case:
    def __init__(
        self, model: object, property: Names, options: Options, needed: bool = True
    ) -> None:
        require_known(options, AllOptions)
        refuse_options(options, Options.__optional_keys__, "an exact check, which has no --measure")
        self._options = options
        self.engine = options.get("engine", "auto")
        require_one_of("engine", self.engine, ENGINES)
        opened = open_model(model, **picked(options, ("const", "label", "horizon")))
        self.program, self.source = opened.program, opened.source
        self.properties = opened.properties(property, options.get("properties"), needed)
        self.stated = stated_binding(**picked(options, BINDING))
        self.reading = picked(options, READING)

    def policy(self, policy: object) -> Policy:
        return fit(open_policy(policy, **self.reading), self.stated, self.program)

    def space(self, actions: Sequence[str] = ()) -> StateSpace:
        return StateSpace(self._compiled, actions)

    @cached_property
    def _compiled(self) -> CompiledModel:
        return CompiledModel(self.program)

    def task(self, policy: Policy, acting: Acting = GREEDY) -> Task:
        return Task(self.program, self.properties, self.engine, policy.binding, acting)

    def certificate(self, result: CheckResult, tolerance: float) -> dict[str, Any]:
        """What a policy file says that it was verified for."""
        facts = {
            "model": self.program.name,
            "sha256": self.source and hashlib.sha256(self.source.text.encode()).hexdigest(),
            "constants": dict(self.program.scope.given) or self._keywords(),
            "labels": list(listed(self._options.get("label"))),
            "horizon": result.horizon,
            "acting": result.acting,
            "epsilon": result.epsilon,
            "tolerance": tolerance,
            "properties": [answer.to_dict() for answer in result.results],
        }
        return {key: part for key, part in facts.items() if part not in (None, [])}

    def _keywords(self) -> dict[str, str]:
        """Those of a Gymnasium environment."""
        return {key: str(part) for key, part in const_pairs(self._options.get("const")).items()}
