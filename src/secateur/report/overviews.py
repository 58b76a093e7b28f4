"""The results of `inspect` and `demo`, which no one layer below has a part in."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from secateur.checking.results import FORMAT_VERSION, CheckResult
from secateur.pruning.results import PruneResult
from secateur.shown import Shown

if TYPE_CHECKING:
    from secateur.surrogate.small.results import TreeResult


@dataclass(frozen=True)
class Inspection(Shown):
    """Plain data about a model, a policy, both (for a zoo entry), a pixel agent, or the zoo."""

    _view = "inspection:VIEW"

    model: dict[str, Any] | None = None
    policy: dict[str, Any] | None = None
    agent: dict[str, Any] | None = None
    zoo: list[dict[str, Any]] | None = None

    def to_dict(self) -> dict[str, Any]:
        parts = {key: part for key, part in vars(self).items() if part}
        return {"format_version": FORMAT_VERSION, **parts}


@dataclass(frozen=True)
class DemoResult(Shown):
    _view = "demo:VIEW"

    check: CheckResult
    prune: PruneResult[CheckResult]
    picture: Path
    explain: "TreeResult | None"

    def to_dict(self) -> dict[str, Any]:
        parts = {"check": self.check.to_dict(), "prune": self.prune.to_dict()}
        parts |= {"explain": self.explain.to_dict()} if self.explain else {}
        return {"format_version": FORMAT_VERSION, **parts, "plot": str(self.picture)}
