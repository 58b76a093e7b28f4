"""`secateur train --algo rainbow`."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from secateur.api.games import open_game
from secateur.api.options import require_rate, require_whole
from secateur.errors import InputError, require_one_of
from secateur.files import PathLike, atomic, make_folder, require_writable
from secateur.policies.storage import SUFFIXES
from secateur.report.curves import write_curve
from secateur.training.rainbow.arcade import Finish
from secateur.training.rainbow.checkpoint import STATE
from secateur.training.rainbow.hardware import choose_device, choose_precision
from secateur.training.rainbow.run import RainbowResult, Run, train
from secateur.training.rainbow.settings import PRESETS


def plan_run(
    env: str,
    preset: str = "paper",
    steps: int = 1_000_000,
    sticky: float = 0.25,
    seed: int = 0,
    max_steps: int = 27_000,
    learning_rate: float | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> tuple[Run, str]:
    """The run, and the command that repeats it."""
    require_one_of("preset", preset, PRESETS)
    require_whole(1, steps=steps)
    game, settings = open_game(env, sticky, seed, max_steps), PRESETS[preset]
    if (half := steps // 2) < settings.steps_before_learning:  # Or a short run would learn nothing.
        least = (settings.multi_step + 1) * settings.environments
        settings = replace(settings, steps_before_learning=int(max(half, least)))
    command = f"secateur train {shlex.quote(env)} --algo rainbow --preset {preset} --steps {steps}"
    command += f" --sticky {game.sticky} --max-steps {max_steps} --seed {seed}"
    if learning_rate is not None:
        require_rate(learning_rate)
        settings = replace(settings, learning_rate=learning_rate)
        command += f" --learning-rate {learning_rate}"
    device = choose_device(device)
    return Run(game, settings, int(steps), choose_precision(precision, device), device), command


def train_rainbow(
    run: Run, command: str, out: PathLike | None, resume: PathLike | None
) -> RainbowResult:
    folder = None if resume is None else make_folder(resume)
    require_writable(out, SUFFIXES)
    require_writable(folder and folder / STATE)
    # Some disks take capitals for small letters.
    written = Path(out or "").resolve()
    if out and folder and written.name.lower() == STATE and written.parent.samefile(folder):
        raise InputError(f"cannot write {out}: --resume keeps the run there. Give another --out.")

    def report(curve: Sequence[Finish]) -> None:
        if out:
            write_curve(curve, run.game.id, Path(out))

    result = train(run, command, folder, report)
    if out:
        policy, as_onnx = result.policy, Path(out).suffix.lower() == ".onnx"
        with atomic(out) as draft:
            draft.write_bytes(policy.to_onnx() if as_onnx else policy.to_safetensors())
    report(result.curve)
    return result
