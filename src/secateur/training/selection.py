"""Checks the networks that training hands out, and keeps the best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from secateur.checking.control import Control
from secateur.checking.results import FORMAT_VERSION, CheckResult
from secateur.checking.verification import Verifier
from secateur.policies.network import Network
from secateur.policies.policy import Policy
from secateur.prism.formulas import Property
from secateur.shown import Shown
from secateur.training.objective import Objective


@dataclass(frozen=True)
class TrainResult(Shown):
    """`policy` is the network as it was after `kept_step` of the `steps`.

    With properties, `check` is its result, and `history` has that of every network checked.
    `chosen_by` names what decided between them, and `ignored` the properties with no direction.
    """

    _view = "training:VIEW"

    policy: Policy
    objective: str
    steps: int
    kept_step: int
    check: CheckResult | None
    history: dict[int, CheckResult]
    chosen_by: tuple[str, ...]
    ignored: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "objective": self.objective,
            "steps": self.steps,
            "kept_step": self.kept_step,
            "chosen_by": list(self.chosen_by),
            "ignored": list(self.ignored),
            "check": self.check and self.check.to_dict(),
            "history": [{"step": step, **each.to_dict()} for step, each in self.history.items()],
        }


class Selection:
    """Among equals the later network wins, so with no properties the last one is kept."""

    network: Network

    def __init__(
        self, control: Control, properties: Sequence[Property], objective: Objective
    ) -> None:
        self._properties, self._objective = properties, objective
        self._verifier = Verifier(control, [*properties, *objective.discounted_return()], "auto")
        self._merit: tuple[float, ...] = ()
        self.step = 0
        self.history: dict[int, CheckResult] = {}

    def review(self, step: int, network: Network) -> None:
        merit: tuple[float, ...] = ()
        if self._properties:
            result = self._verifier.check(network)
            merit = self._objective.merit(self._properties, result.results)
            self.history[step] = replace(result, results=result.results[: len(self._properties)])
        if merit >= self._merit:
            self._merit, self.step, self.network = merit, step, network
