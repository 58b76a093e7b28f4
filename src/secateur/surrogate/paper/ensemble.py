"""The edit test's search: LightGBM says which sprites matter, and where to put them instead."""

from collections.abc import Iterator, Mapping
from math import ceil
from typing import Any

import lightgbm
import numpy as np
from scipy.sparse import csr_matrix

from secateur.arrays import Floats, Ints
from secateur.progress import progress
from secateur.surrogate.paper.table import Table
from secateur.surrogate.paper.vocabulary import Features, Sighting

_ROUNDS, _LEVELS, _TOP_SHARE = 100, 3, 10


class Ensemble:
    """LightGBM with its default settings, fitted on the training rows. It needs two actions."""

    def __init__(self, table: Table, training: Features) -> None:
        self._table, self._training = table, training
        self._actions, labels = np.unique(table.action[: table.training_rows], return_inverse=True)
        settings = {"objective": "multiclass", "num_class": len(self._actions), "verbosity": -1}
        settings |= {"seed": table.game.seed, "deterministic": True, "force_col_wise": True}
        with progress("fitting the ensemble", "rounds", _ROUNDS) as bar:
            data = lightgbm.Dataset(csr_matrix(training), labels)
            self._booster = lightgbm.train(
                settings, data, _ROUNDS, callbacks=[lambda _: bar.update() and None]
            )
        self._trees = [each["tree_structure"] for each in self._booster.dump_model()["tree_info"]]
        self._subsets: dict[int, list[Ints]] = {}
        self._by_column = training.tocsc()

    def predict(self, features: Features) -> Ints:
        return np.asarray(self._actions[self._probabilities(features).argmax(axis=1)])

    def edit(self, row: int, random: np.random.Generator) -> Sighting:
        """New values for a training row's top sprites, which most lower the probability of its
        action. They are copied from other rows, where some of those sprites may be absent."""
        table, state = self._table, self._training[row : row + 1]
        predicted = int(self._probabilities(state).argmax())
        parts: Any = self._booster.predict(csr_matrix(state), pred_contrib=True, num_threads=1)
        slots = table.sighting(row).slots
        worth = parts[predicted].toarray()[0, table.vocabulary.columns_of(slots)].max(axis=1)
        top = slots[np.argsort(-worth, kind="stable")[: ceil(len(slots) / _TOP_SHARE)]]
        columns = table.vocabulary.columns_of(top).ravel()

        donors = [rows[int(random.random() * len(rows))] for rows in self._splits(predicted)]
        copied = np.unique(self._training[np.array(donors)][:, columns].toarray(), axis=0)
        change = csr_matrix(copied - table.values(row)[columns])
        change = csr_matrix(
            (change.data, columns[change.indices], change.indptr), (len(copied), state.shape[1])
        )
        candidates: Any = state[np.zeros(len(copied), int)] + change
        action = np.searchsorted(self._actions, table.action[row])
        best = self._probabilities(candidates)[:, action].argmin()
        return Sighting(top, copied[best].reshape(-1, 4).astype(int))

    def _probabilities(self, features: Features) -> Floats:
        return np.asarray(self._booster.predict(csr_matrix(features)))

    def _splits(self, action: int) -> list[Ints]:
        """The training rows under each node three levels down, in each of an action's trees."""
        if action not in self._subsets:
            everything = np.arange(self._training.shape[0], dtype=np.int32)
            trees = self._trees[action :: len(self._actions)]
            found = (rows for tree in trees for rows in self._below(tree, everything, _LEVELS))
            self._subsets[action] = [rows for rows in found if len(rows)]
        return self._subsets[action]

    def _below(self, node: Mapping[str, Any], rows: Ints, levels: int) -> Iterator[Ints]:
        if not levels or "split_feature" not in node:
            yield rows
            return
        column = node["split_feature"]
        left = self._by_column[:, column : column + 1].toarray()[rows, 0] <= node["threshold"]
        yield from self._below(node["left_child"], rows[left], levels - 1)
        yield from self._below(node["right_child"], rows[~left], levels - 1)
