"""The surrogate study: a Rainbow agent for each game, explained with and without sticky actions.

All work is kept in files, and whatever is found there is not done again.
"""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import harmonic_mean
from typing import TYPE_CHECKING, Any

from secateur import zoo
from secateur.api.games import plan_rollouts
from secateur.api.options import listed
from secateur.environments.atari import Game
from secateur.errors import InputError, require_one_of
from secateur.extras import require_extra
from secateur.files import PathLike, atomic, make_folder, reading, write_json, write_text
from secateur.policies.pixels import duelling
from secateur.policies.storage import SUFFIXES
from secateur.progress import progress
from secateur.studies import published_surrogate
from secateur.studies.markdown import images
from secateur.studies.surrogate_games import FIGURES, GameWork, finish
from secateur.studies.surrogate_tables import STICKY, GameStudy, SurrogateStudy
from secateur.workers import spreading

if TYPE_CHECKING:
    from secateur.training.rainbow.run import Run

_EXPLAINING_SECONDS_PER_STEP = 0.004  # Rough: rollouts, six trees and the edit test.
_WORTH_TIMING_EVERY_GAME = 3600  # Seconds. A busy game can take twice as long as a plain one.


def reproduce_surrogate(
    *,
    games: str | Sequence[str] | None = None,
    steps: int = 1_000_000,
    preset: str = "paper",
    agents: PathLike | None = None,
    episodes: int = 30,
    max_steps: int = 3000,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    out: PathLike = "secateur-surrogate",
    resume: PathLike | None = None,
) -> SurrogateStudy:
    """An agent that lies in `agents` is used as it is, and the others are trained into it."""
    rollouts: dict[str, Any] = {"episodes": episodes, "max_steps": max_steps, "seed": seed}
    chosen = {name: plan_rollouts(f"ALE/{name}-v5", rollouts)[0] for name in _names(games)}
    home = Path(agents or Path(out, "agents"))
    files = {name: _agent_file(agents, home, name) for name in chosen}
    training: dict[str, Any] = {"preset": preset, "steps": steps, "seed": seed}
    hardware: dict[str, Any] = {"device": device, "precision": precision}
    missing = [name for name in chosen if not files[name].exists()]
    here = {} if spreading.is_remote() else hardware  # A worker may have a GPU that this lacks.
    runs = {name: _plan(chosen[name], training | here) for name in missing}
    for name in files.keys() - runs.keys():
        _provenance(files[name], chosen[name])
    folder = make_folder(out)
    if agents is None:
        _require_same_training(folder, training)
    if not spreading.is_remote():
        explained_steps = len(chosen) * len(STICKY) * episodes * max_steps
        _announce([run for run, _ in runs.values()], explained_steps)
    checkpoints = Path(resume or folder / "checkpoints")
    options = rollouts, training | hardware
    works = [
        GameWork(game.id, files[name], folder / name, checkpoints / name, *options)
        for name, game in chosen.items()
    ]
    finish(works)
    studied = [
        GameStudy(name, _provenance(files[name], chosen[name]), work.results())
        for name, work in zip(chosen, works, strict=True)
    ]
    study = SurrogateStudy(tuple(studied), folder)
    _write(study)
    return study


def _names(games: str | Sequence[str] | None) -> list[str]:
    """`pong`, `Pong` and `ALE/Pong-v5` are one game, as are `Ms Pacman` and `MsPacman`."""
    known = {name.lower(): name for name in published_surrogate.TEST}
    texts = listed(games) or list(known)
    names = [
        "".join(filter(str.isalnum, part.strip().removeprefix("ALE/").removesuffix("-v5")))
        for text in texts
        for part in text.split(",")
    ]
    if not any(names):
        raise InputError("--games names no game")
    return list(dict.fromkeys(known.get(name.lower(), name) for name in names if name))


def _agent_file(agents: PathLike | None, home: Path, name: str) -> Path:
    if agents == "zoo":
        bundled = {entry.game: entry for entry in zoo.CATALOGUE if entry.game}
        require_one_of("game in the zoo:", f"ALE/{name}-v5", bundled)
        return bundled[f"ALE/{name}-v5"].file(".safetensors")
    names = {f"{name.lower()}{suffix}" for suffix in SUFFIXES}
    found = (each for each in sorted(home.glob("*"), reverse=True) if each.name.lower() in names)
    return next(found, home / f"{name}.safetensors")


def _plan(game: Game, options: Mapping[str, Any]) -> tuple["Run", str]:
    require_extra("torch", f"training an agent for {game.id}")
    from secateur.api.rainbow import plan_run

    return plan_run(game.id, **options)


def _provenance(file: Path, game: Game) -> Mapping[str, Any]:
    with reading(file):
        own, provenance = duelling.origin_of(file)
    if own != game.id:
        raise InputError(f"{file} is not an agent that train made for {game.id}")
    return provenance


def _require_same_training(folder: Path, training: Mapping[str, Any]) -> None:
    """The agents of a short trial must not stand in for those of a full run."""
    file, text = folder / "training.json", json.dumps(training, default=int)
    if file.exists() and file.read_bytes() != text.encode():
        raise InputError(
            f"{folder} holds a study with other --steps, --preset or --seed: see {file}. Give "
            "those to continue it, or another --out."
        )
    write_text(file, text)


def _announce(runs: Sequence["Run"], explained_steps: int) -> None:
    training = "Every agent is trained already."
    if runs:
        steps, speed = sum(run.steps for run in runs), next(runs[0].speeds())
        if steps / speed > _WORTH_TIMING_EVERY_GAME:
            speed = harmonic_mean([speed, *_speeds(runs[1:])])
        training = (
            f"Training {len(runs)} agents from the start takes about "
            f"{_duration(steps / speed)} on this machine, at {speed:,.0f} "
            "steps a second."
        )
    explaining = _duration(explained_steps * _EXPLAINING_SECONDS_PER_STEP)
    print(
        f"{training} Explaining takes roughly {explaining}, or less if episodes end early. "
        "The same command continues a study that was stopped.",
        file=sys.stderr,
    )


def _speeds(runs: Sequence["Run"]) -> Iterator[float]:
    with progress("timing", "games", len(runs)) as bar:
        for run in runs:
            yield next(run.speeds())
            bar.update()


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{seconds / 60:.1f} minutes"


def _write(study: SurrogateStudy) -> None:
    """The figures are those of Pong, or else of the first game, with sticky actions."""
    names = [game.name for game in study.games]
    shown = study.folder / ("Pong" if "Pong" in names else names[0]) / "sticky"
    for figure, picture in FIGURES.items():
        with atomic(study.folder / figure) as draft:
            draft.write_bytes((shown / picture).read_bytes())
    write_json(study.folder / "study.json", study.to_dict())
    write_text(study.folder / "study.md", study.to_markdown() + images(FIGURES))
