"""`secateur explain`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from secateur.api.factories import Arguments
from secateur.api.inputs import Constants, Features
from secateur.api.options import (
    Labels,
    Names,
    is_game,
    only_given,
    read_step,
    refuse_options,
    require_whole,
)
from secateur.api.running import Resuming, command, require_known, resumable
from secateur.api.simulators import open_simulator, require_episodes
from secateur.checking.driving import Driver
from secateur.errors import require_one_of
from secateur.extras import require_extra
from secateur.files import PathLike, make_folder, require_writable
from secateur.policies.policy import Policy
from secateur.policies.storage import save_policy
from secateur.report import small_trees
from secateur.surrogate.small.recipe import GOALS, Wishes
from secateur.surrogate.small.results import TreeResult
from secateur.surrogate.small.vectors import VectorSubject, explain_vectors
from secateur.workers import pieces

if TYPE_CHECKING:
    from secateur.surrogate.paper.results import ExplainResult

_WISHES = ("leaves", "goal", "last_action", "scored")


@overload
def explain(
    env: object, policy: object = None, *, recipe: Literal["paper"], **options: Any
) -> "ExplainResult": ...
@overload
def explain(env: object, policy: object = None, **options: Any) -> Any: ...
@command  # type: ignore[misc]
@resumable
def explain(
    env: object,
    policy: object = None,
    *,
    recipe: str | None = None,
    leaves: int | None = None,
    goal: str | None = None,
    last_action: bool = False,
    scored: int | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    seed: int | None = None,
    at: str | tuple[int, int] | None = None,
    out: PathLike | None = None,
    policy_arg: Arguments = None,
    sticky: float | None = None,
    preprocessing: str | None = None,
    white: int | None = None,
    table: object = None,
    name: Labels = None,
    const: Constants = None,
    features: Features = None,
    actions: Names = None,
    disabled: str | None = None,
    normalize: object = None,
    activation: str | None = None,
    weights: str | None = None,
    **running: Unpack[Resuming],
) -> "TreeResult | ExplainResult":
    """Fit a decision tree to an agent, explain it, and measure how far it can be trusted.

    `env` is an id such as `ALE/Pong-v5` or `CartPole-v1`, or an environment with vector
    observations. The keywords are the command's options, and None stands for the default.
    """
    given = only_given(locals())
    del given["env"]
    require_known(given.pop("running"), Resuming)
    given.pop("policy", None)
    require_one_of("recipe", recipe or "small", ["small", "paper"])
    require_one_of("goal", goal or GOALS[0], GOALS)
    require_whole(1, **{key: given[key] for key in ("leaves", "scored") if key in given})
    wishes = {key: given.pop(key) for key in _WISHES if key in given}
    if not is_game(env):
        return _explain_simulator(env, policy, wishes, **given)
    require_extra("atari", "explaining a game")
    from secateur.api.explain_games import explain_game

    return explain_game(str(env).removeprefix("gym:"), policy, wishes, **given)


def _explain_simulator(
    env: object,
    policy: object,
    wishes: Mapping[str, Any],
    *,
    recipe: str = "small",
    episodes: int = 30,
    max_steps: int | None = None,
    seed: int = 0,
    at: str | tuple[int, int] | None = None,
    out: PathLike | None = None,
    **options: Any,
) -> TreeResult:
    unfit = {"recipe paper": recipe == "paper", "last_action": wishes.get("last_action")}
    refuse_options(unfit, (), "an environment with vector observations")
    simulator, bound = open_simulator(env, policy, max_steps, seed, options)
    require_episodes(episodes, simulator.max_steps)
    shown = read_step(at, episodes, simulator.max_steps)
    folder = None if out is None else make_folder(out)
    require_writable(folder and folder / "result.json")
    subject = VectorSubject(Driver(simulator, bound.binding), bound)
    if store := pieces.current():
        store.require_same("simulation", subject.driver.facts(bound.network))
    result = explain_vectors(subject, episodes, Wishes(**wishes, shown=shown))
    if folder:
        assert isinstance(result.surrogate, Policy)
        save_policy(result.surrogate, folder / "tree.safetensors")
        small_trees.write(result, folder)
    return result
