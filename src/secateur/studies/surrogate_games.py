"""One game of the surrogate study. Whatever is found in its files is not done again."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from secateur.api.explain import explain
from secateur.files import atomic, make_folder, write_text
from secateur.progress import progress
from secateur.studies.surrogate_tables import STICKY
from secateur.workers import spreading

FIGURES = {"figure1.png": "motion.png", "figure2.png": "shapley.png", "figure3.png": "tree.png"}

_RECEIPT = "receipt.json"


@dataclass(frozen=True)
class GameWork:
    """A receipt is written last, and says what the result beside it was made from."""

    env: str
    agent: Path
    folder: Path
    checkpoints: Path
    rollouts: Mapping[str, Any]
    training: Mapping[str, Any]

    @property
    def done(self) -> bool:
        return self.agent.exists() and all(map(self._explained, STICKY))

    def do(self) -> None:
        if not self.agent.exists():
            from secateur.api.rainbow import plan_run, train_rainbow

            make_folder(self.agent.parent)
            train_rainbow(*plan_run(self.env, **self.training), self.agent, self.checkpoints)
        for sticky in STICKY:
            if not self._explained(sticky):
                (receipt := self._file(sticky, _RECEIPT)).unlink(missing_ok=True)
                options = {"sticky": sticky, "out": receipt.parent, **self.rollouts}
                explain(self.env, self.agent, recipe="paper", **options)
                write_text(receipt, self._receipt())

    def results(self) -> tuple[dict[str, Any], ...]:
        return tuple(json.loads(self._file(each, "result.json").read_bytes()) for each in STICKY)

    def _file(self, sticky: float, name: str) -> Path:
        return self.folder / ("sticky" if sticky else "plain") / name

    def _receipt(self) -> str:
        digest = hashlib.sha256(self.agent.read_bytes()).hexdigest()
        return json.dumps({"agent": digest, **self.rollouts}, default=int)

    def _explained(self, sticky: float) -> bool:
        files = [self._file(sticky, name) for name in (_RECEIPT, "result.json", *FIGURES.values())]
        return all(map(Path.exists, files)) and files[0].read_bytes() == self._receipt().encode()


def finish(works: Sequence[GameWork]) -> None:
    """A remote worker is sent the agent, if there is one, and sends its files back."""
    left = [work for work in works if not work.done]
    with progress("studying", "games", len(works), len(works) - len(left)) as bar:
        if not spreading.is_remote():
            for _ in spreading.completed(lambda _, work: work.do(), None, left):
                bar.update()
            return
        items = [(work, work.agent.read_bytes() if work.agent.exists() else None) for work in left]
        for _, files in spreading.completed(_do_remotely, None, items):
            for file in sorted(files, key=lambda file: file.name == _RECEIPT):
                file.with_name(_RECEIPT).unlink(missing_ok=True)
                make_folder(file.parent)
                with atomic(file) as draft:
                    draft.write_bytes(files[file])
            bar.update()


def _do_remotely(_: None, item: tuple[GameWork, bytes | None]) -> dict[Path, bytes]:
    """The files, by their paths at the client."""
    work, agent = item
    with TemporaryDirectory() as name:
        agents, results, checkpoints = (make_folder(Path(name, part)) for part in "arc")
        here = replace(
            work, agent=agents / work.agent.name, folder=results, checkpoints=checkpoints
        )
        if agent:
            here.agent.write_bytes(agent)
        here.do()
        homes = {results: work.folder} | ({} if agent else {agents: work.agent.parent})
        return {
            home / file.relative_to(folder): file.read_bytes()
            for folder, home in homes.items()
            for file in folder.rglob("*.*")
        }
