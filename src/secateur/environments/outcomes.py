"""How an episode went."""

from typing import NamedTuple


class Outcome(NamedTuple):
    """An episode that is not `finished` was cut short at the limit on steps."""

    score: float
    steps: int
    finished: bool
