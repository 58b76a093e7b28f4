"""The result of `explain` as text for a terminal. Its first line is the verdict."""

from collections.abc import Iterator

from secateur.cli.layout import mean_text, share_text, table
from secateur.surrogate.edits import EditTest
from secateur.surrogate.results import ExplainResult

_LISTED = 8


def render(result: ExplainResult) -> str:
    return "\n\n".join(_paragraphs(result))


def _paragraphs(result: ExplainResult) -> Iterator[str]:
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
    trivial = [
        (name, share, None) if fidelity.unseen is None else (name, None, share)
        for name, share in (
            ("commonest action", fidelity.majority),
            ("last action", fidelity.repeat),
        )
    ]
    rows = [("tree", fidelity.all, fidelity.unseen)]
    rows += [("LightGBM", edits.ensemble_all, edits.ensemble_unseen)] if edits else []
    yield table(
        ["accuracy", f"all {fidelity.rows:,} test rows", f"{fidelity.unseen_rows:,} unseen rows"],
        [[name, *map(share_text, shares)] for name, *shares in [*rows, *trivial]],
    )
    yield table(
        ["as published", "accuracy (%)", "cross-entropy"],
        [
            [name, mean_text(each.accuracy, 100), mean_text(each.cross_entropy, digits=3)]
            for name, each in (("5 folds", result.folds), ("test episodes", result.test))
        ],
    )
    yield table(
        ["playing alone", *result.score._fields], [["score", *map(mean_text, result.score)]]
    )
    ranked = [(rank.name, rank.feature, f"{rank.shapley:.3f}") for rank in result.sprites[:_LISTED]]
    yield table(["sprite", "feature that counts", "mean |Shapley value|"], ranked)
    yield _edits(edits) if edits else "No edit test: it needs --policy, taking two actions or more."


def _edits(test: EditTest) -> str:
    rows = [
        [name, share_text(each.action_changed), *(f"{number:.4g}" for number in each[1:])]
        for name, each in (("top sprites", test.top), ("control", test.control))
    ]
    headers = [f"edits in {test.states} states", "action changed", f"lead lost, of {test.lead:.3g}"]
    return table([*headers, "|score change|", "pixels changed"], rows)
