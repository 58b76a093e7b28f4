"""`secateur demo`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from secateur.api.check import check
from secateur.api.prune import prune
from secateur.checking.results import FORMAT_VERSION, CheckResult
from secateur.extras import has_extra
from secateur.files import PathLike, make_folder
from secateur.pruning.results import PruneResult

if TYPE_CHECKING:
    from secateur.surrogate.small.results import TreeResult


@dataclass(frozen=True)
class DemoResult:
    check: CheckResult
    prune: PruneResult[CheckResult]
    plot: Path
    explain: "TreeResult | None"

    def to_dict(self) -> dict[str, Any]:
        parts = {"check": self.check.to_dict(), "prune": self.prune.to_dict()}
        parts |= {"explain": self.explain.to_dict()} if self.explain else {}
        return {"format_version": FORMAT_VERSION, **parts, "plot": str(self.plot)}


def demo(out: PathLike = "secateur-demo") -> DemoResult:
    """Check the bundled Taxi policy, prune it, and write the plot into the folder `out`.

    With the `atari` extra, also explain the bundled Pong agent on a few short episodes.
    """
    plot, taxi = make_folder(out) / "taxi.png", "zoo:taxi"
    methods = ["l1", "random", "feature"]
    swept = prune(taxi, taxi, "two_jobs", methods, amounts="0:1:0.02", samples=5, plot=plot)
    explained = None
    if has_extra("atari"):
        from secateur.api.explain import explain

        pong = plot.with_name("pong")
        explained = explain(
            "ALE/Pong-v5", "zoo:pong", episodes=6, max_steps=600, name="white1=ball", out=pong
        )
    return DemoResult(check(taxi, taxi), swept, plot, explained)
