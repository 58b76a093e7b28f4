"""Trees and their Shapley values, against scikit-learn and brute force."""

from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array, eye_array
from sklearn.tree import DecisionTreeClassifier

from secateur.surrogate.paper.cart import fit_tree
from secateur.surrogate.shapley import shapley_values


def sample(seed, rows=60, columns=5):
    random = np.random.default_rng(seed)
    return np.float32(random.integers(-2, 3, (rows, columns))), random.choice([0, 2, 3], rows)


def expected(tree, row, known, node=0):
    left, right = tree.children[node]
    if left < 0:
        return tree.counts[node] / tree.counts[node].sum()
    if (column := tree.column[node]) in known:
        return expected(tree, row, known, left if row[column] <= tree.threshold[node] else right)
    parts = (tree.counts[k].sum() * expected(tree, row, known, k) for k in (left, right))
    return sum(parts) / tree.counts[node].sum()


def brute_force(tree, row, column):
    others = [k for k in range(len(row)) if k != column]
    return sum(
        (expected(tree, row, (*known, column)) - expected(tree, row, known))
        / (len(row) * comb(len(others), size))
        for size in range(len(row))
        for known in combinations(others, size)
    )


@settings(max_examples=20)
@given(st.integers(0))
def test_values_equal_brute_force(seed):
    inputs, labels = sample(seed)
    tree, row = fit_tree(csr_array(inputs[1:]), labels[1:], 4, 0), inputs[0]
    found = [shapley_values(tree, row, action) for action in range(4)]
    slow = [brute_force(tree, row, column) for column in range(len(row))]
    assert np.transpose(found) == pytest.approx(np.array(slow), abs=1e-12)


def test_values_sum_to_the_prediction_on_a_tree_hundreds_of_levels_deep():
    inputs = eye_array(900, dtype=np.float32, format="csr")
    tree = fit_tree(inputs, np.arange(900) % 3, 3, 0)
    assert tree.depth >= 600
    for row, probabilities in zip(inputs[:30].toarray(), tree.probabilities(inputs), strict=False):
        total = shapley_values(tree, row, 1).sum() + tree.shares[0, 1]
        assert total == pytest.approx(probabilities[1], abs=1e-9)


def test_a_tree_predicts_as_scikit_learn_does():
    inputs, labels = sample(0, 600, 3)
    fitted, unseen = csr_array(inputs[:300]), csr_array(inputs[300:])
    theirs = DecisionTreeClassifier(random_state=7).fit(fitted, labels[:300])
    tree = fit_tree(fitted, labels[:300], 4, 7)
    assert tree.probabilities(unseen)[:, [0, 2, 3]] == pytest.approx(theirs.predict_proba(unseen))
    assert (tree.leaves, tree.depth) == (theirs.get_n_leaves(), theirs.get_depth())
