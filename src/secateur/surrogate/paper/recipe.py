"""The published method, from a feature table to its result."""

import numpy as np

from secateur import threads
from secateur.errors import InputError
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.policies.tree import Tree
from secateur.progress import progress
from secateur.surrogate.fidelity import (
    Agreement,
    Scores,
    measure_fidelity,
    sample_rows,
    step_to_show,
)
from secateur.surrogate.paper.cart import fit_tree
from secateur.surrogate.paper.edits import EditTest, control_for, effect, lead, try_edits
from secateur.surrogate.paper.ensemble import Ensemble
from secateur.surrogate.paper.player import TreeAgent
from secateur.surrogate.paper.results import ExplainResult
from secateur.surrogate.paper.steps import explain_step, rank_sprites
from secateur.surrogate.paper.table import Table
from secateur.surrogate.recording import TOO_LITTLE
from secateur.surrogate.rollouts import by_chance, outcomes_of

FOLDS = 5
_FITTING_BYTES = 2**30


def follow_paper(
    table: Table, agent: CheckedAgent | None, shown: tuple[int, int] | None
) -> ExplainResult:
    """`shown` is the episode and step to picture, by default one of the first test episode."""
    if table.training_rows < FOLDS or not table.vocabulary.slots:
        raise InputError(TOO_LITTLE)
    episode, step = step_to_show(table, shown)
    random, split = np.random.default_rng(table.game.seed), table.training_rows
    # First, as it is what refuses an agent that does not match a stored table.
    edit_test = _edit_test(table, agent, np.random.default_rng(table.game.seed)) if agent else None
    tree, folds = _fit(table, random)
    probabilities = tree.probabilities(table.features[split:])
    cuts = table.first_row[table.test_episodes.start + 1 : -1] - split
    by_episode = (np.split(part, cuts) for part in (probabilities, table.action[split:]))
    game = table.game
    surrogate = TreeAgent(tree, table.vocabulary, game.id, game.actions, table.restarts)
    return ExplainResult(
        fidelity=measure_fidelity(table, probabilities.argmax(axis=1)),
        folds=folds,
        test=Agreement.over(zip(*by_episode, strict=True)),
        score=_scores(table, surrogate),
        edit_test=edit_test,
        shown=explain_step(table, tree, episode, step),
        sprites=rank_sprites(table, tree, sample_rows(table, split, len(table), random)),
        table=table,
        surrogate=surrogate,
    )


def _fit(table: Table, random: np.random.Generator) -> tuple[Tree, Agreement]:
    """The tree on all training rows, and the cross-validation of trees like it."""
    rows = np.arange(table.training_rows)
    fold = random.permutation(rows) % FOLDS
    features, actions = table.features, len(table.game.actions)

    def fit(left_out: int) -> Tree:
        kept = rows[fold != left_out]
        return fit_tree(features[kept], table.action[kept], actions, table.game.seed)

    # Each fit holds two copies of the entries, at 8 bytes each.
    at_once = max(1, min(threads.count(), _FITTING_BYTES // (16 * features.nnz)))
    trees = []
    with progress("fitting", "trees", FOLDS + 1) as bar:
        for tree in threads.aside(fit, range(FOLDS + 1), at_once):  # The last leaves no fold out.
            trees.append(tree)
            bar.update()
    tested = [rows[fold == left_out] for left_out in range(FOLDS)]
    return trees[-1], Agreement.over(
        (tree.probabilities(features[part]), table.action[part])
        for tree, part in zip(trees, tested, strict=False)
    )


def _scores(table: Table, surrogate: TreeAgent) -> Scores:
    """From a training episode's start, the tree would only replay what it has memorised."""
    game, numbers = table.game, table.test_episodes
    return Scores.of(
        table.test_outcomes,
        outcomes_of(game, CheckedAgent(surrogate, "the tree", game.actions), numbers, [surrogate]),
        by_chance(game, table.restarts, numbers),
    )


def _edit_test(table: Table, agent: CheckedAgent, random: np.random.Generator) -> EditTest | None:
    """On states of the last training episode."""
    split, episode = table.training_rows, table.test_episodes.start - 1
    if len(np.unique(table.action[:split])) < 2:
        return None
    ensemble, edits = Ensemble(table, table.features[:split]), {}
    rows = sample_rows(table, table.first_row[episode], split, random)
    with progress("choosing edits", "states", len(rows)) as bar:
        for row in rows.tolist():
            edit = ensemble.edit(row, random)
            edits[row] = edit, control_for(table, row, edit, random)
            bar.update()
    scores, pixels = try_edits(table, agent, episode, edits)
    original, top, control = scores.swapaxes(0, 1)
    fidelity = measure_fidelity(table, ensemble.predict(table.features[split:]))
    return EditTest(
        episode=episode,
        states=len(rows),
        lead=lead(original, original.argmax(axis=1)),
        top=effect(original, top, pixels[1]),
        control=effect(original, control, pixels[2]),
        ensemble_all=fidelity.all,
        ensemble_unseen=fidelity.unseen,
    )
