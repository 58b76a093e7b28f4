"""`secateur demo`."""

from typing import Unpack

from secateur.api.check import check
from secateur.api.prune import prune
from secateur.api.running import Running, command, require_known
from secateur.extras import has_extra
from secateur.files import PathLike, make_folder
from secateur.report.overviews import DemoResult


@command
def demo(out: PathLike = "secateur-demo", **running: Unpack[Running]) -> DemoResult:
    """Check the bundled Taxi policy, prune it, and write the plot into the folder `out`.

    With the `atari` extra, also explain the bundled Pong agent on a few short episodes.
    """
    require_known(running, Running)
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
