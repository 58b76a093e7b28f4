"""The published recipe's tree."""

import numpy as np

from secateur.arrays import Ints
from secateur.policies.tree import LEAF, Tree
from secateur.surrogate.paper.vocabulary import Features


def fit_tree(features: Features, labels: Ints, actions: int, seed: int) -> Tree:
    """scikit-learn's tree, with its default settings."""
    from sklearn.tree import DecisionTreeClassifier

    fitted = DecisionTreeClassifier(random_state=seed).fit(features, labels)
    nodes = fitted.tree_
    counts = np.zeros((nodes.node_count, actions), np.int64)
    counts[:, fitted.classes_] = np.rint(nodes.value[:, 0] * nodes.n_node_samples[:, None])
    children = np.column_stack([nodes.children_left, nodes.children_right])
    splits = children[:, 0] != LEAF
    return Tree(children, nodes.feature * splits, nodes.threshold * splits, counts)
