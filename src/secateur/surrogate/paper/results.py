"""What `explain` found."""

from dataclasses import asdict, dataclass, field
from typing import Any

from secateur.checking.results import FORMAT_VERSION, plain
from secateur.shown import Shown
from secateur.surrogate.fidelity import Agreement, Fidelity, Scores
from secateur.surrogate.paper.edits import EditTest
from secateur.surrogate.paper.player import TreeAgent
from secateur.surrogate.paper.steps import Rank, StepExplanation, explain_step
from secateur.surrogate.paper.table import Table


@dataclass(frozen=True, eq=False)
class ExplainResult(Shown):
    """`folds` and `test` are the published figures, over 5 folds and over the test episodes.

    `sprites` are ranked over a sample of test rows, and `shown` is the step in the pictures.
    `edit_test` is None if there is no agent to ask, or it only ever takes one action.
    """

    _view = "paper:VIEW"

    fidelity: Fidelity
    folds: Agreement
    test: Agreement
    score: Scores
    edit_test: EditTest | None
    shown: StepExplanation
    sprites: tuple[Rank, ...] = field(repr=False)
    table: Table = field(repr=False)
    surrogate: TreeAgent = field(repr=False)

    @property
    def leaves(self) -> int:
        return self.surrogate.tree.leaves

    def step(self, episode: int, step: int) -> StepExplanation:
        """Explain any step of any episode. Both count from 0."""
        return explain_step(self.table, self.surrogate.tree, episode, step)

    def to_dict(self) -> dict[str, Any]:
        table = self.table
        return {
            "format_version": FORMAT_VERSION,
            "recipe": "paper",
            "summary": self.fidelity.verdict,
            "game": asdict(table.game),
            **table.account(),
            "columns": table.vocabulary.width,
            "leaves": self.leaves,
            "depth": self.surrogate.tree.depth,
            "fidelity": asdict(self.fidelity),
            "folds": plain(self.folds),
            "test": plain(self.test),
            **self.score.account(),
            "edit_test": self.edit_test and {k: plain(v) for k, v in vars(self.edit_test).items()},
            "sprites": plain(self.sprites),
            "shown": self.shown.to_dict(),
        }
