"""`secateur train` on a model, and the Gymnasium environment behind it."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from secateur import limits
from secateur.api.inputs import (
    BindingLike,
    Constants,
    Features,
    Horizon,
    open_model,
    stated_binding,
)
from secateur.api.options import Labels, Names, flag, listed, require_rate, require_whole
from secateur.checking.control import Control
from secateur.environments.space import StateSpace
from secateur.environments.tables import CompiledModel
from secateur.errors import InputError
from secateur.extras import require_extra
from secateur.files import PathLike, require_writable
from secateur.policies.binding import Binding, Feature, split_commas
from secateur.policies.fitting import require_actions, with_ranges
from secateur.policies.policy import Policy
from secateur.policies.storage import SUFFIXES, save_policy
from secateur.prism.program import Program
from secateur.training.dynamics import Dynamics
from secateur.training.objective import choose_objective
from secateur.training.selection import Selection, TrainResult
from secateur.training.survey import Survey

if TYPE_CHECKING:
    from secateur.training.environment import ModelEnv

_SCORES = {"dqn": "values", "ppo": "logits"}


def train_on_model(
    model: object,
    algo: str,
    *,
    property: Names = None,
    out: PathLike | None = None,
    steps: int = 600_000,
    hidden: str | Sequence[int] = (128, 128),
    seed: int = 0,
    learning_rate: float | None = None,
    max_steps: int | None = None,
    label: Labels = None,
    horizon: Horizon = None,
    reward: str | None = None,
    cost: str | None = None,
    properties: PathLike | None = None,
    const: Constants = None,
    features: Features = None,
    actions: Names = None,
    disabled: str | None = None,
    binding: BindingLike = None,
) -> TrainResult:
    """Train a policy on an MDP. With properties, check it on the way and keep the best."""
    require_writable(out, SUFFIXES)
    require_whole(0, 2**32 - 1, seed=seed)
    widths = _widths(hidden)
    if learning_rate is None:
        learning_rate = min(1e-3, 0.128 / max(widths))
    require_rate(learning_rate)
    opened = open_model(model, const, label, horizon)
    episodes = opened.program.episodes
    max_steps = ((episodes and episodes.horizon) or 100) if max_steps is None else max_steps
    require_whole(1, steps=steps, max_steps=max_steps)
    asked = opened.properties(property, properties, needed=False)
    stated = stated_binding(binding, features, actions, disabled)
    control = _control(opened.program, stated)
    # Episodes count their own steps, so learning does without the states that a time limit adds.
    endless = open_model(model, const, label, "none") if episodes else opened
    survey = Survey(_control(endless.program, stated) if episodes else control)
    objective = choose_objective(
        survey, endless.properties(property, properties, False), reward, cost
    )
    if not (objective.structure or objective.aim):
        raise InputError(
            f"{model} has no rewards to learn from. Add some, or say what to reach or to avoid, "
            "as in --property 'Pmax=? [ F \"goal\" ]' or --property 'Pmin=? [ F \"crash\" ]'"
        )
    require_extra("torch", "training")
    from secateur.training import learning

    selection = Selection(control, asked, objective)
    dynamics = Dynamics(survey, objective)
    options = {
        "const": _as_text(const if episodes else opened.program.scope.given),
        "horizon": horizon,
        "properties": properties,
        "reward": reward,
        "cost": cost,
        "binding": None if isinstance(binding, Binding | dict) else binding,
        "features": ",".join(feature.expression for feature in stated.features if features),
        "actions": ",".join(stated.actions),
        "disabled": control.binding.disabled,
        "hidden": ",".join(map(str, widths)),
        "steps": steps,
        "max_steps": max_steps,
        "learning_rate": learning_rate,
        "seed": str(seed),
    }
    command = _command(opened.program.name, algo, property, label, options)

    def best() -> Policy:
        provenance = {"command": command, "kept_step": selection.step}
        return Policy(selection.network, control.binding, provenance, scores=_SCORES[algo])

    try:
        learning.learn(
            algo, dynamics, widths, steps, max_steps, learning_rate, seed, selection.review
        )
    except KeyboardInterrupt as interrupt:
        if out and selection.step:  # Beside the file, which may hold a finished policy.
            save_policy(best(), aside := Path(out).with_suffix(f".interrupted{Path(out).suffix}"))
            interrupt.add_note(f"The best policy so far is in {aside}.")
        raise
    policy = best()
    if out:
        save_policy(policy, out)
    history = selection.history
    kept = history.get(selection.step)
    criteria = objective.criteria(asked) if asked else ()
    ignored = tuple(each.title for each in asked if each.title not in criteria)
    return TrainResult(
        policy, objective.description, steps, selection.step, kept, history, criteria, ignored
    )


def make_env(
    model: PathLike,
    *,
    const: Constants = None,
    reward: str | None = None,
    cost: str | None = None,
    max_steps: int = 100,
    features: Features = None,
    actions: Names = None,
    disabled: str | None = None,
    binding: BindingLike = None,
) -> "ModelEnv":
    """An MDP as a Gymnasium environment, with raw observations and the model's own rewards."""
    require_whole(1, max_steps=max_steps)
    program = open_model(model, const).program
    control = _control(program, stated_binding(binding, features, actions, disabled))
    from secateur.training.environment import ModelEnv

    survey = Survey(control)
    return ModelEnv(Dynamics(survey, choose_objective(survey, [], reward, cost)), max_steps)


def _control(program: Program, stated: Binding) -> Control:
    if program.type != "mdp":
        raise InputError(f"{program.name} is a dtmc, so a policy has nothing to choose")
    if not program.action_names:
        raise InputError(f"{program.name} has no actions. Label the policy's commands, as [left].")
    names = sorted(variable.name for variable in program.variables)
    everything = Binding(tuple(map(Feature, names)), tuple(program.action_names), "mask")
    if program.episodes:
        everything = Binding((Feature("one_hot(s)"),), tuple(each.name for each in program.actions))
    binding = with_ranges(everything.overridden_by(stated), program)
    require_actions(binding, program)
    space = StateSpace(CompiledModel(program), binding.actions)
    return Control(space, binding, remember=True)


def _command(
    model: str, algo: str, property: Names, label: Labels, options: Mapping[str, object]
) -> str:
    pairs = [("algo", algo), *(("property", text) for text in listed(property))]
    pairs += [("label", text) for text in listed(label)]
    pairs += [(key, str(value)) for key, value in options.items() if value]
    words = [word for key, text in pairs for word in (flag(key), text)]
    return shlex.join(["secateur", "train", model, *words])


def _as_text(const: Constants) -> str | None:
    if const is None or isinstance(const, str):
        return const
    return ",".join(listed(const))


def _widths(hidden: str | Sequence[int]) -> list[int]:
    items = split_commas(hidden) if isinstance(hidden, str) else [str(each) for each in hidden]
    if not (items and all(item.isdecimal() and int(item) for item in items)):
        raise InputError(f"--hidden takes the width of each layer, as in 128,128, not {hidden}")
    widths = [int(item) for item in items]
    limits.TRAINED_WEIGHTS.require(max(widths) ** 2 * len(widths), "--hidden asks for {} weights")
    return widths
