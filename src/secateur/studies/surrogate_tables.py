"""The surrogate study's result: its tables, ours beside the published figures."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from secateur.checking.results import FORMAT_VERSION
from secateur.report.blocks import mean_text
from secateur.shown import Shown
from secateur.studies.markdown import table
from secateur.studies.published_surrogate import ACTION_CHANGED, FOLDS, TEST

STICKY = (0.0, 0.25)

Result = Mapping[str, Any]


class GameStudy(NamedTuple):
    """How the agent was trained, and what `explain --json` gives for each of STICKY."""

    name: str
    agent: Mapping[str, Any]
    results: tuple[Result, ...]


@dataclass(frozen=True)
class SurrogateStudy(Shown):
    _view = "studies:SURROGATE"

    games: tuple[GameStudy, ...]
    folder: Path

    def to_dict(self) -> dict[str, Any]:
        published: Result = {"folds": FOLDS, "test": TEST, "action_changed": ACTION_CHANGED}
        games = [
            game._asdict() | {"published": {k: v.get(game.name) for k, v in published.items()}}
            for game in self.games
        ]
        return {"format_version": FORMAT_VERSION, "games": games}

    def to_markdown(self) -> str:
        return "\n\n".join(self._paragraphs())

    def _paragraphs(self) -> Iterator[str]:
        yield "## Agents"
        rows = [[g.name, f"`{g.agent.get('command', 'unknown')}`"] for g in self.games]
        yield table(["game", "trained by"], rows)
        yield "Scores from the starts of the test episodes:"
        yield self._by_condition(["agent", "tree", "random"], _scores)
        yield "## Table 1: accuracy in percent, and cross-entropy, over 5 folds"
        yield self._by_condition(["ours", "published"], _folds)
        yield "## Table 2: the same over the test episodes"
        checks = ["copies of training rows", "unseen", "commonest action", "last action"]
        yield self._by_condition(["ours", "published", *checks], _test)
        yield "\n".join(
            f"- {game.name}, sticky {sticky:g}: {result['summary']}"
            for game in self.games
            for sticky, result in zip(STICKY, game.results, strict=True)
        )
        yield "## Table 3: how often an edit changes the agent's action, in percent"
        yield self._by_condition(["ours", "published", "control"], _edits)

    def _by_condition(
        self, headers: Sequence[str], cells: Callable[[str, int, Result], list[str]]
    ) -> str:
        rows = [
            [game.name, "yes" if condition else "no", *cells(game.name, condition, result)]
            for game in self.games
            for condition, result in enumerate(game.results)
        ]
        return table(["game", "sticky", *headers], rows)


def _scores(name: str, condition: int, result: Result) -> list[str]:
    return [mean_text((mean, result["score_spread"][key])) for key, mean in result["score"].items()]


def _folds(name: str, condition: int, result: Result) -> list[str]:
    return [_ours(result["folds"]), _published(FOLDS, name, condition)]


def _test(name: str, condition: int, result: Result) -> list[str]:
    shares = (result["fidelity"][key] for key in ("leaked", "unseen", "majority", "repeat"))
    return [_ours(result["test"]), _published(TEST, name, condition), *map(_percent, shares)]


def _edits(name: str, condition: int, result: Result) -> list[str]:
    test = result["edit_test"]
    top, control = (_percent(test and test[key]["action_changed"]) for key in ("top", "control"))
    return [top, str(ACTION_CHANGED.get(name, "")), control]


def _ours(agreement: Result) -> str:
    accuracy, entropy = agreement["accuracy"], agreement["cross_entropy"]["mean"]
    return f"{mean_text((accuracy['mean'], accuracy['spread']), 100)} ({entropy:.3g})"


def _published(figures: Mapping[str, Sequence[Sequence[float]]], name: str, condition: int) -> str:
    return "{} ± {} ({})".format(*figures[name][condition]) if name in figures else ""


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"
