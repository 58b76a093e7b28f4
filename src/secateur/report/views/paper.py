"""The result of the published recipe. Its first line is the verdict."""

from collections.abc import Iterator

from secateur.report.blocks import Bars, Block, Chart, Table, View, mean_text, share_text, table
from secateur.report.drawing import picture
from secateur.report.pictures import figures_of
from secateur.surrogate.paper.edits import EditTest
from secateur.surrogate.paper.results import ExplainResult

_LISTED = 8


def _paragraphs(result: ExplainResult) -> Iterator[Block]:
    fidelity, data, edits = result.fidelity, result.table, result.edit_test
    yield fidelity.verdict
    yield (
        f"{data.agent} on {data.game.id}, sticky actions {data.game.sticky:g}: "
        f"{len(data.outcomes):,} episodes, {len(data):,} steps, "
        f"{len(data.vocabulary.slots):,} sprites.\n"
        f"{fidelity.cut_short:.0%} of the episodes were cut short, and {fidelity.frozen:.1%} of "
        f"the steps are on a frozen screen.\n{fidelity.leaked:.1%} of the test rows are copies of "
        f"training rows.\nThe tree has {result.leaves:,} leaves, and is "
        f"{result.surrogate.tree.depth:,} levels deep."
    )
    trivial = {"commonest action": fidelity.majority, "last action": fidelity.repeat}
    rows: list[tuple[str, float | None, float | None]] = [("tree", fidelity.all, fidelity.unseen)]
    rows += [("LightGBM", edits.ensemble_all, edits.ensemble_unseen)] if edits else []
    for name, share in trivial.items():
        rows.append((name, share, None) if fidelity.unseen is None else (name, None, share))
    yield table(
        ["accuracy", f"all {fidelity.rows:,} test rows", f"{fidelity.unseen_rows:,} unseen rows"],
        [[name, *map(share_text, shares)] for name, *shares in rows],
    )
    yield table(
        ["as published", "accuracy (%)", "cross-entropy"],
        [
            [name, mean_text(each.accuracy, 100), mean_text(each.cross_entropy, digits=3)]
            for name, each in (("5 folds", result.folds), ("test episodes", result.test))
        ],
    )
    scores = ["score", *map(mean_text, result.score)]
    yield table(["playing alone", *result.score._fields], [scores])
    ranked = [(rank.name, rank.feature, f"{rank.shapley:.3f}") for rank in result.sprites[:_LISTED]]
    yield table(["sprite", "feature that counts", "mean |Shapley value|"], ranked)
    yield _edits(edits) if edits else "No edit test: it needs --policy, taking two actions or more."


def _edits(test: EditTest) -> Table:
    rows = [
        [name, share_text(each.action_changed), *(f"{number:.4g}" for number in each[1:])]
        for name, each in (("top sprites", test.top), ("control", test.control))
    ]
    headers = [f"edits in {test.states} states", "action changed", f"lead lost, of {test.lead:.3g}"]
    return table([*headers, "|score change|", "pixels changed"], rows)


def _charts(result: ExplainResult) -> Iterator[Chart]:
    found = result.fidelity
    names = ["the tree", "the last action", "the commonest action"]
    shares = [found.accuracy, found.repeat, found.majority]
    yield Bars("Fidelity", f"accuracy on {found.judged_on} test rows", names, shares, {})


VIEW = View(
    headline=lambda result: result.fidelity.verdict,
    blocks=_paragraphs,
    rows=lambda result: [rank._asdict() for rank in result.sprites],
    charts=_charts,
    extras=lambda result: [picture(figure, name) for name, figure in figures_of(result).items()],
)
