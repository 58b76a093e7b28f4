"""`secateur check`."""

from typing import Any, Unpack, overload

from secateur.api.cases import AllOptions, Case
from secateur.api.inputs import way_of_acting
from secateur.api.options import Names, is_game, only_given, refuse_options, wants_estimates
from secateur.api.running import command, require_known, resumable
from secateur.checking.chain import Chain
from secateur.checking.control import Control
from secateur.checking.exploration import explore_model
from secateur.checking.export import export_drn
from secateur.checking.measures import EstimateResult
from secateur.checking.results import CheckResult
from secateur.checking.verification import check_chain, explore, with_best, with_paths, with_policy
from secateur.errors import InputError
from secateur.extras import require_extra
from secateur.files import PathLike, require_writable
from secateur.policies.binding import Binding
from secateur.workers import pieces, spreading


@overload
def check(
    model: object,
    policy: object = None,
    property: Names = None,
    *,
    measure: None = None,
    **options: Any,
) -> CheckResult: ...
@overload
def check(model: object, policy: object, *, measure: Names, **options: Any) -> EstimateResult: ...
@command  # type: ignore[misc]
@resumable
def check(
    model: object,
    policy: object = None,
    property: Names = None,
    *,
    measure: Names = None,
    stochastic: bool = False,
    epsilon: float | None = None,
    best: bool = False,
    export: PathLike | None = None,
    seed: int | None = None,
    **options: Unpack[AllOptions],
) -> CheckResult | EstimateResult:
    """Check properties of the chain that a policy induces, or of the model itself.

    `model` is a PRISM file, `zoo:NAME`, `gym:ID` or a Gymnasium environment. `policy` is what
    `load_policy` takes. `property` is one property or several, each as text or by its name in the
    file `properties` or in the zoo. With a `measure` in its place, any environment is simulated,
    and the result is an estimate. The rest are the command's options.
    """
    require_known(options, AllOptions)
    if wants_estimates(model, measure):
        own = {"property": property, "stochastic": stochastic, "epsilon": epsilon, "seed": seed}
        return _estimate(
            model, policy, measure, only_given({**options, **own, "best": best, "export": export})
        )
    in_pieces = {"cluster": spreading.is_remote(), "resume": pieces.current()}
    refuse_options({"seed": seed, **in_pieces}, (), "an exact check, which has no --measure")
    require_writable(export, [".drn"])
    case = Case(model, property, options, needed=not export)
    if policy is None:
        if case.stated != Binding() or stochastic or epsilon or any(case.reading.values()):
            raise InputError("these options describe a policy, and there is none. Add --policy.")
        chain = Chain(whole := case.space(), explore_model(whole))
        result = check_chain(chain, case.properties, case.engine)
    else:
        if best and case.program.type == "dtmc":
            raise InputError(f"--best compares policies on an mdp, and {model} is a dtmc")
        bound = case.policy(policy)
        acting = way_of_acting(bound, stochastic, epsilon)
        control = Control(case.space(bound.binding.actions), bound.binding, acting=acting)
        chain = Chain(control.space, reached := explore(control, bound.network))
        result = with_policy(check_chain(chain, case.properties, case.engine), control, reached)
    result = with_paths(result, chain, case.properties)
    if export:
        export_drn(chain, export)
    if best:
        whole = chain.space if policy is None else case.space()
        result = with_best(result, whole, case.properties, case.engine)
    return result


def _estimate(env: object, policy: object, measure: Names, given: dict[str, Any]) -> EstimateResult:
    if is_game(env):
        require_extra("atari", "playing a game")
        from secateur.api.estimates import GameTrial

        return GameTrial(str(env), policy, measure, **given).check()
    from secateur.api.simulators import open_simulation

    simulation, bound = open_simulation(env, policy, measure, given)
    return simulation.check(bound.network)
