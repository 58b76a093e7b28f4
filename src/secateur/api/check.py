"""`secateur check`."""

from secateur import limits
from secateur.api.factories import Arguments
from secateur.api.inputs import (
    BindingLike,
    Constants,
    Features,
    Horizon,
    Labels,
    Names,
    open_model,
    open_policy,
    stated_binding,
    way_of_acting,
)
from secateur.checking.chain import Chain
from secateur.checking.control import Control
from secateur.checking.exploration import explore_model
from secateur.checking.export import export_drn
from secateur.checking.results import CheckResult
from secateur.checking.solver import ENGINES
from secateur.checking.verification import check_chain, explore, with_best, with_paths, with_policy
from secateur.environments.space import StateSpace
from secateur.environments.tables import CompiledModel
from secateur.errors import InputError, require_one_of
from secateur.files import PathLike, require_writable
from secateur.policies.binding import Binding
from secateur.policies.fitting import fit


def check(
    model: object,
    policy: object = None,
    property: Names = None,
    *,
    properties: PathLike | None = None,
    const: Constants = None,
    label: Labels = None,
    horizon: Horizon = None,
    stochastic: bool = False,
    epsilon: float | None = None,
    normalize: object = None,
    activation: str | None = None,
    weights: str | None = None,
    policy_arg: Arguments = None,
    features: Features = None,
    actions: Names = None,
    disabled: str | None = None,
    binding: BindingLike = None,
    best: bool = False,
    engine: str = "auto",
    export: PathLike | None = None,
    max_states: int = limits.STATES,
) -> CheckResult:
    """Check properties of the chain that a policy induces, or of the model itself.

    `model` is a PRISM file, `zoo:NAME`, `gym:ID` or a Gymnasium environment. `policy` is what
    `load_policy` takes. `property` is one property or several, each as text or by its name in the
    file `properties` or in the zoo. The rest are the command's options.
    """
    require_one_of("engine", engine, ENGINES)
    require_writable(export, [".drn"])
    opened = open_model(model, const, label, horizon)
    asked = opened.properties(property, properties, needed=not export)
    stated = stated_binding(binding, features, actions, disabled)
    if best and policy is not None and opened.program.type == "dtmc":
        raise InputError(f"--best compares policies on an mdp, and {model} is a dtmc")
    compiled = CompiledModel(opened.program)
    reading = {"normalize": normalize, "activation": activation, "weights": weights}
    if policy is None:
        if stated != Binding() or stochastic or epsilon or policy_arg or any(reading.values()):
            raise InputError("these options describe a policy, and there is none. Add --policy.")
        space = StateSpace(compiled, max_states=max_states)
        chain = Chain(space, explore_model(space))
        result = check_chain(chain, asked, engine)
    else:
        bound = fit(open_policy(policy, policy_arg, **reading), stated, opened.program)
        space = StateSpace(compiled, bound.binding.actions, max_states)
        control = Control(space, bound.binding, acting=way_of_acting(bound, stochastic, epsilon))
        reached = explore(control, bound.network)
        chain = Chain(control.space, reached)
        result = with_policy(check_chain(chain, asked, engine), control, reached)
    result = with_paths(result, chain, asked)
    if export:
        export_drn(chain, export)
    if best:
        whole = StateSpace(compiled, max_states=max_states) if policy is not None else chain.space
        result = with_best(result, whole, asked, engine)
    return result
