"""The stated limits. Each lies well above real use; docs/language.md lists them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from secateur.errors import LimitError

STATES = 50_000_000
MOST_STATES = 2**31 - 1  # States are numbered in 32 bits.
TEXT_BYTES = 64 * 2**20
EXPRESSION_SIZE = 1_000_000
INITIAL_CANDIDATE_CELLS = 200_000_000
LTL_STEPS = 1_000
EXACT_STEPS = 100_000
PATH_STEPS = 100_000
SWEEP_POINTS = 1_000_000
TRAINED_WEIGHTS = 1_000_000_000
ROLLOUT_STEPS = 100_000_000
NESTING = 5_000

_FRAMES_PER_LEVEL = 4


@contextmanager
def deep_nesting() -> Iterator[None]:
    """Let the code inside recurse over expressions as deep as generated models have them."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, NESTING * _FRAMES_PER_LEVEL + 1000))
    try:
        yield
    except RecursionError:
        raise LimitError(f"an expression is nested more than {NESTING:,} levels deep") from None
    finally:
        sys.setrecursionlimit(before)
