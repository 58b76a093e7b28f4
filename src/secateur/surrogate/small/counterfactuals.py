"""The smallest change that makes the tree act otherwise, put to the agent itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from secateur.arrays import Array
from secateur.checking.results import plain
from secateur.surrogate.small.reasons import Why


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """If the object or value `name` moved by `move`, the tree would take `tree_action`.

    An object moves (right, down) in pixels, to the `box` where `frame` shows it. The agent then
    takes `agent_action`, and `confirmed` says whether that is the tree's new action. It is None if
    the agent took that action anyway, and both are with no agent to ask.
    """

    name: str
    move: tuple[float, ...]
    tree_action: str
    agent_action: str | None
    confirmed: bool | None
    box: tuple[int, ...] | None = None
    frame: Array | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {key: plain(part) for key, part in vars(self).items() if key != "frame"}


class Still(NamedTuple):
    """A step for the eye. Each of its `objects` is a name, a box and a Shapley value."""

    why: Why
    counterfactual: Counterfactual | None
    screen: Array | None = None
    objects: Sequence[tuple[str, tuple[int, ...], float]] = ()


def confirms(before: int, after: int | np.integer, trees: int) -> bool | None:
    """From the agent's action before and after, and the tree's new one."""
    return None if before == after == trees else bool(after == trees)
