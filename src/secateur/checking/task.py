"""What networks are to be checked against."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.checking.control import Acting, Control
from secateur.checking.verification import Verifier, explore
from secateur.environments.space import StateSpace
from secateur.environments.tables import CompiledModel
from secateur.policies.binding import Binding
from secateur.policies.network import Network
from secateur.prism.formulas import Property
from secateur.prism.program import Program
from secateur.workers.pieces import Piece, digest

_SAMPLED_STATES = 256


@dataclass(frozen=True, eq=False)
class Task:
    """It is small enough to send to a worker, which then explores on its own."""

    program: Program
    properties: Sequence[Property]
    engine: str
    binding: Binding
    acting: Acting

    @cached_property
    def control(self) -> Control:
        space = StateSpace(CompiledModel(self.program), self.binding.actions)
        return Control(space, self.binding, True, self.acting)

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(self.control, self.properties, self.engine)

    def mean_inputs(self, network: Network) -> Floats:
        """Over the states that the network reaches and is asked in, each counted once."""
        states = explore(self.control, network).states
        asked = self._asked(states)
        inputs = self.control.observe(asked if len(asked) else states)
        return np.asarray(inputs.mean(axis=0, dtype=float))

    def _asked(self, states: Ints) -> Ints:
        return states[self.control.enabled(states).any(axis=1)]

    def facts(self, network: Network) -> Piece:
        """What tells one live model or policy from another. The network has just been checked."""
        control = self.control
        asked = self._asked(np.arange(min(len(control.space), _SAMPLED_STATES)))
        tables = control.space.model.tables
        constants = tables._replace(registers=control.space.model.assembler.finish()[1])
        scores = network.scores(control.observe(asked)).values if len(asked) else None
        return {"the model": digest(constants), "the policy's scores": scores}
