"""The search for the smallest tree over a model's variables that keeps every property.

A descent refits a tree to what the coach says of the states that the tree itself reaches. The price
of a leaf rises while the tree is good enough, and falls while it is not.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from secateur.arrays import Ints
from secateur.checking.coaching import Coach, styles
from secateur.checking.control import Control
from secateur.checking.ground import Ground
from secateur.checking.keeping import Requirement, Search, Searched
from secateur.checking.results import Answer, CheckResult
from secateur.errors import InputError
from secateur.policies.binding import Feature
from secateur.policies.observer import Observer
from secateur.policies.policy import Policy
from secateur.policies.tree import Tree, TreeNetwork, tree_network
from secateur.prism.expressions import Expression, Type
from secateur.prism.program import Program
from secateur.surrogate.growing import Bins, Grower, leaves_of

_PATIENCE, _DESCENTS = 40, 4
_RISE, _FALL, _DARING = 1.3, 1.1, 0.3
_LARGEST = 2**24  # Single precision holds every integer up to here.


@dataclass(frozen=True)
class DistillResult(Searched):
    """`tree` is the check of the tree, which `policy` holds. Its `agreement` is the share of the
    network's visits on which it acts alike. The last four fields serve the exports."""

    _view = "searches:DISTILLED"

    leaves: int
    agreement: float
    tree: CheckResult
    policy: Policy = field(repr=False)
    program: Program = field(repr=False)
    columns: tuple[Expression, ...] = field(repr=False)
    enabling: tuple[Expression, ...] = field(repr=False)
    model_text: str = field(default="", repr=False)

    @property
    def nodes(self) -> Tree:
        assert isinstance(self.policy.network, TreeNetwork)
        return self.policy.network.tree

    def to_dict(self) -> dict[str, Any]:
        own = {"leaves": self.leaves, "depth": self.nodes.depth, "agreement": self.agreement}
        return {**own, "tree": self.tree.to_dict(), **super().to_dict()}


def smallest_tree(
    search: Search, control: Control, policy: Policy, features: tuple[Feature, ...], seed: int
) -> DistillResult:
    space, binding = control.space, replace(policy.binding, features=features)
    pupil, columns = Control(space, binding, True), Observer(binding, space).expressions
    for feature, column in zip(features, columns, strict=True):
        if column.type is Type.DOUBLE or not feature.is_plain:
            raise InputError(
                f"a tree tests integers and Booleans, and {feature.expression} is neither"
            )
    ground = Ground(control, policy.network, pupil)
    if (large := np.abs(ground.observations).max(axis=0, initial=0) >= _LARGEST).any():
        name = features[large.argmax()].expression
        raise InputError(
            f"a tree tests values below {_LARGEST:,}, so leave {name} out of --variables"
        )
    size, found, check = search.run(
        pupil, "leaves", np.inf, _Distiller(search, ground, seed).explore
    )
    return DistillResult(
        leaves=size,
        agreement=ground.agreement(found.scores(ground.observations).values.argmax(axis=1)),
        tree=check,
        policy=Policy(found, binding, name="the tree", scores="ranks"),
        program=space.program,
        columns=columns,
        enabling=space.enabling,
        **search.account(),
    )


class _Distiller:
    def __init__(self, search: Search, ground: Ground, seed: int) -> None:
        self._search, self._ground, self._random = search, ground, np.random.default_rng(seed)
        seen = ground.observations
        self._bins = Bins.of(seen, [np.unique(column)[:-1] for column in seen.T])

    def explore(self) -> None:
        """A tree that copies the network in every state that it reaches comes first."""
        ground = self._ground
        wrong = (ground.arena.chosen != ground.original[:, None]) & ground.reached[:, None]
        self._judge(Grower(self._bins, ground.pooled(wrong * 1.0), self._random).grown(1e-9))
        for faithful in styles(self._search.required):
            self._search.while_it_helps(
                partial(self._descend, faithful), 1 if faithful else _DESCENTS
            )

    def _descend(self, faithful: bool) -> None:
        coach = Coach(self._ground, self._search.required, faithful)
        grower = Grower(self._bins, coach.costs, self._random)
        price = grower.cost(grower.grown(np.inf)) / (1e6 if faithful else 2e3)
        sketch, least, idle, rise = grower.grown(price, daring=_DARING), np.inf, 0, 2.0
        while idle < _PATIENCE and least > 1:
            sketch, idle = grower.improved(sketch, price, _DARING), idle + 1
            if coach.review(self._bins.act(sketch), self._judge(sketch)):
                price *= rise
                if leaves_of(sketch) < least:
                    least, idle = leaves_of(sketch), 0
            elif np.isinf(least):
                price /= rise
            else:
                price, rise = price / _FALL, _RISE
            grower = Grower(self._bins, coach.costs, self._random)

    def _judge(self, sketch: Ints) -> list[tuple[Requirement, Answer | None]]:
        tree = self._bins.tree(sketch, self._ground.allowed.shape[1])
        return self._search.judge(tree_network(tree, len(self._bins.edges)), tree.leaves)
