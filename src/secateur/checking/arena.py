"""The states near a policy, each with every one of its actions: where a search looks for advice.

It is all that any policy can reach, unless that is too much. Then the states beyond it become one
last state, the outside. Choices that the policy does not control are taken equally often.
"""

import numpy as np

from secateur.arrays import Bools, Ints
from secateur.checking import blending
from secateur.checking.chain import Chain
from secateur.checking.control import REFUSED, Control
from secateur.checking.exploration import Reached, Shares

_STATES, _BATCH = 100_000, 8192


class Arena(Chain):
    """The control's space must hold what the policy reaches, and nothing else yet.

    States keep their numbers. `row_of[state, pick]` is a row of the matrix, and `chosen[state,
    action]` the row that follows if the policy names that action. Either may be REFUSED.
    """

    def __init__(self, control: Control) -> None:
        space, inside = control.space, 0
        known, batch = len(space), min(_BATCH, space.max_states // 64 + 1)
        most = max(_STATES, 2 * known)
        # Half of the limit on states is left to the candidates.
        while inside < (min(len(space), most) if 2 * len(space) < space.max_states else known):
            states = np.arange(inside, min(len(space), most, inside + batch), dtype=np.uint32)
            owners, picks = np.nonzero(_possible(control, states))
            space.expand(states[owners], picks)
            inside += len(states)
        states = np.arange(min(len(space), inside + 1), dtype=np.uint32)
        self.enabled: Bools = control.enabled(states)
        self.outside: Bools = states == inside
        self.enabled[self.outside] = False
        possible = _possible(control, states)
        possible[self.outside] = np.arange(space.stay + 1) == space.no_pick
        space.expand(states[self.outside], np.full(self.outside.sum(), space.no_pick))
        owners, picks = np.nonzero(possible)
        position = np.minimum(np.arange(len(space), dtype=np.uint32), inside) + np.uint32(1)
        shares = Shares(owners, np.ones(len(owners)))
        super().__init__(space, Reached(states, picks, position, shares=shares))
        self.row_of = np.full(possible.shape, REFUSED)
        self.row_of[owners, picks] = np.arange(len(owners))
        self.chosen = self._chosen(control)

    def _blend(self, reached: Reached) -> blending.Blend:
        assert reached.shares
        first_row = np.searchsorted(reached.shares.owners, np.arange(len(reached.states) + 1))
        return blending.evenly(self._choices.first_row, None)._replace(first_row=first_row)

    def _chosen(self, control: Control) -> Ints:
        """Under `mask`, a policy that names one action alone takes the first enabled one."""
        enabled, masks = self.enabled, control.binding.disabled == "mask"
        instead = enabled.argmax(axis=1) if masks else control.instead(enabled)
        instead = np.where(enabled.any(axis=1), instead, self.space.no_pick)
        picks = np.where(enabled, np.arange(enabled.shape[1]), instead[:, None])
        return np.where(picks == REFUSED, REFUSED, np.take_along_axis(self.row_of, picks, axis=1))


def _possible(control: Control, states: Ints) -> Bools:
    """(states, picks)."""
    enabled = control.enabled(states)
    asked = enabled.any(axis=1)
    stays = asked & ~enabled.all(axis=1) & (control.binding.disabled == "stay")
    return np.column_stack([enabled, ~asked, stays])
