"""What the default recipe found."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from secateur.arrays import Array
from secateur.checking.results import FORMAT_VERSION, plain
from secateur.policies.tree import Tree
from secateur.shown import Shown
from secateur.surrogate.fidelity import Fidelity, Scores
from secateur.surrogate.small.counterfactuals import Counterfactual
from secateur.surrogate.small.datasets import Dataset
from secateur.surrogate.small.reasons import Reason, Reasoner, Why

if TYPE_CHECKING:
    from secateur.policies.policy import Policy
    from secateur.sprites.cast import Cast
    from secateur.surrogate.small.moves import MoveTest
    from secateur.surrogate.small.player import ObjectTree


class Size(NamedTuple):
    """A tree's accuracy on the rows of `Fidelity`, and on those where the agent changes action."""

    leaves: int
    accuracy: float
    changes: float | None


class Still(NamedTuple):
    """A step for the eye. Each of its `objects` is a name, a box and a Shapley value."""

    why: Why
    counterfactual: Counterfactual | None
    screen: Array | None = None
    objects: Sequence[tuple[str, tuple[int, ...], float]] = ()


@dataclass(frozen=True, eq=False)
class TreeResult(Shown):
    """`score` is over so many `scored` episodes. `objects` are ranked over a sample of test rows,
    and `shown` is the step in the pictures. `surrogate` is the tree as a policy or a pixel agent.

    `film` gives the steps around that one.
    Only a game has a `cast`, and with its agent an `edit_test`.
    """

    _view = "small_trees:VIEW"

    goal: str
    fidelity: Fidelity
    curve: tuple[Size, ...]
    score: Scores
    scored: int
    objects: tuple[Reason, ...]
    shown: Why
    shown_counterfactual: Counterfactual | None
    setting: dict[str, Any]
    surrogate: "ObjectTree | Policy" = field(repr=False)
    reasoner: Reasoner = field(repr=False)
    counterfactual: Callable[[int, int], Counterfactual | None] = field(repr=False)
    film: Callable[[], Iterable[Still]] = field(repr=False)
    edit_test: "MoveTest | None" = None
    cast: "Cast | None" = field(default=None, repr=False)

    @property
    def table(self) -> Dataset:
        return self.reasoner.data

    @property
    def tree(self) -> Tree:
        return self.reasoner.tree

    @property
    def leaves(self) -> int:
        return self.tree.leaves

    def step(self, episode: int, step: int) -> Why:
        """Explain any step of any episode. Both count from 0."""
        return self.reasoner.why(episode, step)

    def to_dict(self) -> dict[str, Any]:
        table, scores, cast = self.table, self.score._asdict(), self.cast
        changed = self.shown_counterfactual
        return {
            "format_version": FORMAT_VERSION,
            "recipe": "small",
            "summary": self.fidelity.verdict,
            "goal": self.goal,
            "game": self.setting,
            "agent": table.agent,
            "episodes": plain(table.outcomes),
            "test_episodes": list(table.test_episodes),
            "rows": len(table),
            "columns": len(table.columns),
            "leaves": self.leaves,
            "depth": self.tree.depth,
            "fidelity": asdict(self.fidelity),
            "curve": plain(self.curve),
            "score": {player: score.mean for player, score in scores.items()},
            "score_spread": {player: score.spread for player, score in scores.items()},
            "scored": self.scored,
            "kinds": cast and plain(cast.kinds),
            "player": cast.names[cast.player] if cast and cast.player is not None else None,
            "objects": plain(self.objects),
            "edit_test": self.edit_test and {k: plain(v) for k, v in vars(self.edit_test).items()},
            "shown": self.shown.to_dict() | {"counterfactual": changed and changed.to_dict()},
        }
