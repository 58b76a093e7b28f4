"""What the default recipe found."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from secateur.checking.results import FORMAT_VERSION, plain
from secateur.policies.tree import Tree
from secateur.shown import Shown
from secateur.surrogate.fidelity import Fidelity, Scores
from secateur.surrogate.small.counterfactuals import Counterfactual, Still
from secateur.surrogate.small.datasets import Dataset
from secateur.surrogate.small.reasons import Reason, Reasoner, Why

if TYPE_CHECKING:
    from secateur.policies.policy import Policy
    from secateur.sprites.cast import Cast
    from secateur.surrogate.small.edits import MoveTest
    from secateur.surrogate.small.player import ObjectTree

Stills: TypeAlias = Callable[[Reasoner, int, Sequence[int]], Iterable[Still]]
"""Gives a still for each of some steps of an episode, in order."""

_FILMED = 1000


class Size(NamedTuple):
    """A tree's accuracy on the rows of `Fidelity`, and on those where the agent changes action."""

    leaves: int
    accuracy: float
    changes: float | None


@dataclass(frozen=True, eq=False)
class TreeResult(Shown):
    """`score` is over so many `scored` episodes. `objects` are ranked over a sample of test rows,
    and `still` is the step in the pictures. `surrogate` is the tree as a policy or a pixel agent.

    Only a game has a `cast`, and with its agent an `edit_test`.
    """

    _view = "small_trees:VIEW"

    goal: str
    fidelity: Fidelity
    curve: tuple[Size, ...]
    score: Scores
    scored: int
    objects: tuple[Reason, ...]
    still: Still = field(repr=False)
    setting: dict[str, Any]
    surrogate: "ObjectTree | Policy" = field(repr=False)
    reasoner: Reasoner = field(repr=False)
    stills: Stills = field(repr=False)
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

    @property
    def shown(self) -> Why:
        return self.still.why

    @property
    def shown_counterfactual(self) -> Counterfactual | None:
        return self.still.counterfactual

    def step(self, episode: int, step: int) -> Why:
        """Explain any step of any episode. Both count from 0."""
        return self.reasoner.why(episode, step)

    def counterfactual(self, episode: int, step: int) -> Counterfactual | None:
        (still,) = self.stills(self.reasoner, episode, [step])
        return still.counterfactual

    def film(self) -> Iterable[Still]:
        """The steps around the one shown."""
        steps = range(self.table.outcomes[self.shown.episode].steps)
        first = max(min(self.shown.step - _FILMED // 2, len(steps) - _FILMED), 0)
        return self.stills(self.reasoner, self.shown.episode, steps[first : first + _FILMED])

    def to_dict(self) -> dict[str, Any]:
        table, cast, changed = self.table, self.cast, self.shown_counterfactual
        return {
            "format_version": FORMAT_VERSION,
            "recipe": "small",
            "summary": self.fidelity.verdict,
            "goal": self.goal,
            "game": self.setting,
            **table.account(),
            "columns": len(table.columns),
            "leaves": self.leaves,
            "depth": self.tree.depth,
            "fidelity": asdict(self.fidelity),
            "curve": plain(self.curve),
            **self.score.account(),
            "scored": self.scored,
            "kinds": cast and plain(cast.kinds),
            "player": cast.names[cast.player] if cast and cast.player is not None else None,
            "objects": plain(self.objects),
            "edit_test": self.edit_test and {k: plain(v) for k, v in vars(self.edit_test).items()},
            "shown": self.shown.to_dict() | {"counterfactual": changed and changed.to_dict()},
        }
