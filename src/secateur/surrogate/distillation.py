"""The search for the smallest tree over a model's variables that keeps every property.

A descent refits a tree to what the coach says of the states that the tree itself reaches. The price
of a leaf rises while the tree is good enough, and falls while it is not.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from secateur.arrays import Ints
from secateur.checking.coaching import Coach, styles
from secateur.checking.keeping import Requirement
from secateur.checking.results import Answer, CheckResult
from secateur.checking.search import Search, Searched
from secateur.errors import InputError
from secateur.policies.observer import Observer
from secateur.policies.policy import Policy
from secateur.policies.tree import Tree, TreeNetwork, tree_network
from secateur.prism.expressions import Expression, Type
from secateur.prism.program import Program
from secateur.surrogate.growing import Grower
from secateur.surrogate.sketches import Bins, leaves_of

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


def smallest_tree(search: Search) -> DistillResult:
    space, binding = search.pupil.space, search.pupil.binding
    features, columns = binding.features, Observer(binding, space).expressions
    for feature, column in zip(features, columns, strict=True):
        if column.type is Type.DOUBLE or not feature.is_plain:
            raise InputError(
                f"a tree tests integers and Booleans, and {feature.expression} is neither"
            )
    ground = search.ground
    if (large := np.abs(ground.observations).max(axis=0, initial=0) >= _LARGEST).any():
        name = features[large.argmax()].expression
        raise InputError(
            f"a tree tests values below {_LARGEST:,}, so leave {name} out of --variables"
        )
    size, found, check = search.run("leaves", np.inf, partial(_explore, search))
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


def _explore(search: Search) -> None:
    """A tree that copies the network in every state that it reaches comes first."""
    ground, seen = search.ground, search.ground.observations
    bins = Bins.of(seen, [np.unique(column)[:-1] for column in seen.T])
    wrong = (ground.arena.chosen != ground.original[:, None]) & ground.reached[:, None]
    _judge(search, bins, Grower(bins, ground.pooled(wrong * 1.0), search.random()).grown(1e-9))
    for faithful in styles(search.required):
        search.while_it_helps(partial(_descend, bins, faithful), 1 if faithful else _DESCENTS)


def _descend(bins: Bins, faithful: bool, search: Search, random: np.random.Generator) -> None:
    coach = Coach(search.ground, search.required, faithful)
    grower = Grower(bins, coach.costs, random)
    price = grower.cost(grower.grown(np.inf)) / (1e6 if faithful else 2e3)
    sketch, least, idle, rise = grower.grown(price, daring=_DARING), np.inf, 0, 2.0
    while idle < _PATIENCE and least > 1:
        sketch, idle = grower.improved(sketch, price, _DARING), idle + 1
        if coach.review(bins.act(sketch), _judge(search, bins, sketch)):
            price *= rise
            if leaves_of(sketch) < least:
                least, idle = leaves_of(sketch), 0
        elif np.isinf(least):
            price /= rise
        else:
            price, rise = price / _FALL, _RISE
        grower = Grower(bins, coach.costs, random)


def _judge(search: Search, bins: Bins, sketch: Ints) -> list[tuple[Requirement, Answer | None]]:
    tree = bins.tree(sketch, search.ground.allowed.shape[1])
    return search.judge(tree_network(tree, len(bins.edges)), tree.leaves)
