"""A whole run on an Atari game: progress, checkpoints, and its result."""

import multiprocessing
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from secateur.checking.results import FORMAT_VERSION
from secateur.environments.atari import Game
from secateur.policies.pixels.duelling import PixelPolicy
from secateur.progress import progress
from secateur.shown import Shown
from secateur.training.rainbow.arcade import Arcade, Finish
from secateur.training.rainbow.checkpoint import Checkpoint
from secateur.training.rainbow.consoles import PREPROCESSING
from secateur.training.rainbow.learner import Learner
from secateur.training.rainbow.settings import Settings

SECONDS_BETWEEN_SAVES = 120
RECENT = 20


@dataclass(frozen=True)
class Run:
    game: Game
    settings: Settings
    steps: int
    precision: str
    device: str

    def start(self) -> tuple[Learner, Arcade]:
        # Where the learner is on the CPU, it needs the cores more than the emulators do.
        # A daemon, as a Dask worker is by default, may not start processes.
        forked = self.device != "cpu" and not multiprocessing.current_process().daemon
        arcade = Arcade(self.game, self.settings.environments, forked)
        setting = (self.steps, self.game.seed, self.precision, self.device)
        return Learner(self.settings, arcade, *setting), arcade

    def speeds(self, played: int = 1_000, least: float = 3) -> Iterator[float]:
        """The steps a second of each next `least` seconds of learning, after some steps of play.
        Frames that are all alike, as at the start of a game, would be learnt from too fast."""
        early = replace(self.settings, steps_before_learning=played, capacity=played + 10_000)
        learner, _ = replace(self, settings=early, steps=early.capacity).start()
        while True:
            with learner.hardware.in_use():
                while learner.updates < 6:
                    learner.advance()
                before, start = learner.steps, time.perf_counter()
                while (seconds := time.perf_counter() - start) < least or learner.steps == before:
                    learner.advance()
            yield (learner.steps - before) / seconds


@dataclass(frozen=True)
class RainbowResult(Shown):
    """`curve` has every training episode that ended. Those were played with noise."""

    _view = "rainbow:VIEW"

    policy: PixelPolicy
    steps: int
    curve: tuple[Finish, ...] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "game": self.policy.game,
            "steps": self.steps,
            "recent_score": recent_score(self.curve),
            "provenance": dict(self.policy.provenance),
            "curve": [finish._asdict() for finish in self.curve],
        }


def recent_score(curve: Sequence[Finish]) -> float | None:
    return fmean(finish.score for finish in curve[-RECENT:]) if curve else None


def train(
    run: Run, command: str, folder: Path | None, report: Callable[[Sequence[Finish]], None]
) -> RainbowResult:
    """Continue the run in `folder`, if there is one. `report` gets the curve now and then."""
    learner, arcade = run.start()
    options = {**asdict(run.game), "steps": run.steps, **asdict(run.settings)}
    del options["noise"]  # It only sets the first weights.
    checkpoint = Checkpoint(folder, options, learner, arcade) if folder else None
    if checkpoint:
        checkpoint.restore()
    saved = time.monotonic()
    with (
        progress(f"training {run.game.id}", "steps", run.steps, learner.steps) as bar,
        _interrupt_put_off() as interrupts,
        learner.hardware.in_use(),
    ):
        while learner.steps < run.steps:
            learner.advance()
            if arcade.curve:
                bar.set_postfix_str(f"score {recent_score(arcade.curve):.1f}", refresh=False)
            bar.update(run.settings.environments)
            due = time.monotonic() - saved > SECONDS_BETWEEN_SAVES
            if due or interrupts or learner.steps >= run.steps:
                if checkpoint:
                    checkpoint.save()
                report(arcade.curve)
                saved = time.monotonic()
                if interrupts:
                    raise KeyboardInterrupt
    provenance = {"command": command, "steps": learner.steps, "precision": run.precision}
    weights = learner.network.without_noise(learner.scaling)
    policy = PixelPolicy(weights, run.game.id, PREPROCESSING, provenance)
    return RainbowResult(policy, learner.steps, tuple(arcade.curve))


@contextmanager
def _interrupt_put_off() -> Iterator[list[int]]:
    """A first Ctrl-C is only noted, as a run can be saved only between steps."""
    noted, before = list[int](), signal.getsignal(signal.SIGINT)
    if not callable(before) or threading.current_thread() is not threading.main_thread():
        yield noted
        return

    def note(number: int, _: object) -> None:
        noted.append(number)
        signal.signal(signal.SIGINT, before)

    signal.signal(signal.SIGINT, note)
    try:
        yield noted
    finally:
        signal.signal(signal.SIGINT, before)
