"""`secateur train`: the options go to the trainer of the algorithm."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from secateur.api.inputs import BindingLike, Constants, Features, Horizon
from secateur.api.learning import train_on_model
from secateur.api.options import Labels, Names, is_game, options_of
from secateur.api.running import Running, command, require_known
from secateur.errors import InputError, require_one_of
from secateur.extras import require_extra
from secateur.files import PathLike
from secateur.training.selection import TrainResult

if TYPE_CHECKING:
    from secateur.training.rainbow.run import RainbowResult


@command
def train(
    model: object,
    algo: str = "dqn",
    property: Names = None,
    *,
    out: PathLike | None = None,
    steps: int | None = None,
    seed: int | None = None,
    learning_rate: float | None = None,
    max_steps: int | None = None,
    hidden: str | Sequence[int] | None = None,
    reward: str | None = None,
    cost: str | None = None,
    properties: PathLike | None = None,
    const: Constants = None,
    label: Labels = None,
    horizon: Horizon = None,
    features: Features = None,
    actions: Names = None,
    disabled: str | None = None,
    binding: BindingLike = None,
    preset: str | None = None,
    sticky: float | None = None,
    device: str | None = None,
    precision: str | None = None,
    resume: PathLike | None = None,
    **running: Unpack[Running],
) -> "TrainResult | RainbowResult":
    """Train a policy on a model or, with `rainbow`, an agent on a game such as `ALE/Pong-v5`.

    The keywords are the command's options, and None stands for the algorithm's default.
    """
    given = {k: v for k, v in locals().items() if v is not None and k not in ("model", "algo")}
    require_known(given.pop("running"), Running)
    require_one_of("algorithm", algo, ["dqn", "ppo", "rainbow"])
    if algo != "rainbow":
        if is_game(model):
            raise InputError(f"{model} is an Atari game, which takes --algo rainbow")
        return train_on_model(model, algo, **options_of(train_on_model, f"--algo {algo}", given))
    require_extra("atari", "--algo rainbow")
    require_extra("torch", "--algo rainbow")
    from secateur.api.rainbow import plan_run, train_rainbow

    options = {key: value for key, value in given.items() if key not in ("out", "resume")}
    planned = plan_run(str(model), **options_of(plan_run, "--algo rainbow", options))
    return train_rainbow(*planned, out, resume)
