"""Verify, prune and explain trained reinforcement-learning policies.

Each command of `secateur` is the function of the same name here. Names are imported on first use,
so that `import secateur` and `secateur --help` are instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from secateur.extras import require_extra

if TYPE_CHECKING:
    from secateur.api.callback import CheckCallback as CheckCallback
    from secateur.api.check import check as check
    from secateur.api.demo import demo as demo
    from secateur.api.diff import diff as diff
    from secateur.api.distill import distill as distill
    from secateur.api.explain import explain as explain
    from secateur.api.inspect import inspect as inspect
    from secateur.api.learning import make_env as make_env
    from secateur.api.prune import prune as prune
    from secateur.api.shrink import shrink as shrink
    from secateur.api.train import train as train
    from secateur.checking.blame import DiffResult as DiffResult
    from secateur.checking.measures import EstimateResult as EstimateResult
    from secateur.checking.results import Answer as Answer
    from secateur.checking.results import CheckResult as CheckResult
    from secateur.errors import InputError as InputError
    from secateur.errors import LimitError as LimitError
    from secateur.errors import NotKeptError as NotKeptError
    from secateur.errors import SecateurError as SecateurError
    from secateur.errors import UnsupportedError as UnsupportedError
    from secateur.policies.binding import Binding as Binding
    from secateur.policies.binding import Feature as Feature
    from secateur.policies.network import Layer as Layer
    from secateur.policies.network import Network as Network
    from secateur.policies.pixels.protocol import PixelAgent as PixelAgent
    from secateur.policies.policy import Policy as Policy
    from secateur.policies.storage import load_policy as load_policy
    from secateur.policies.storage import save_policy as save_policy
    from secateur.pruning.results import Point as Point
    from secateur.pruning.results import PruneResult as PruneResult
    from secateur.pruning.shrinking import ShrinkResult as ShrinkResult
    from secateur.sprites.scene import Scene as Scene
    from secateur.sprites.scene import Sprite as Sprite
    from secateur.sprites.scene import find_sprites as find_sprites
    from secateur.studies.reproduce import reproduce as reproduce
    from secateur.surrogate.distillation import DistillResult as DistillResult
    from secateur.surrogate.paper.results import ExplainResult as ExplainResult
    from secateur.surrogate.small.results import TreeResult as TreeResult
    from secateur.surrogate.storage import load_table as load_table
    from secateur.surrogate.storage import load_tree as load_tree
    from secateur.training.selection import TrainResult as TrainResult

_NAMES = {
    "api.callback": ["CheckCallback"],
    "api.check": ["check"],
    "api.demo": ["demo"],
    "api.diff": ["diff"],
    "api.distill": ["distill"],
    "api.explain": ["explain"],
    "api.inspect": ["inspect"],
    "api.learning": ["make_env"],
    "api.prune": ["prune"],
    "api.shrink": ["shrink"],
    "api.train": ["train"],
    "checking.blame": ["DiffResult"],
    "checking.measures": ["EstimateResult"],
    "checking.results": ["Answer", "CheckResult"],
    "errors": ["InputError", "LimitError", "NotKeptError", "SecateurError", "UnsupportedError"],
    "policies.binding": ["Binding", "Feature"],
    "policies.network": ["Layer", "Network"],
    "policies.pixels.protocol": ["PixelAgent"],
    "policies.policy": ["Policy"],
    "policies.storage": ["load_policy", "save_policy"],
    "pruning.results": ["Point", "PruneResult"],
    "pruning.shrinking": ["ShrinkResult"],
    "sprites.scene": ["Scene", "Sprite", "find_sprites"],
    "studies.reproduce": ["reproduce"],
    "surrogate.distillation": ["DistillResult"],
    "surrogate.paper.results": ["ExplainResult"],
    "surrogate.small.results": ["TreeResult"],
    "surrogate.storage": ["load_table", "load_tree"],
    "training.selection": ["TrainResult"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
_EXTRAS = {
    "api.callback": "torch",
    "surrogate.paper.results": "atari",
    "surrogate.storage": "atari",
}

if not TYPE_CHECKING:
    # A star import must work without the extras.
    __all__ = sorted(name for name, home in _HOMES.items() if home not in _EXTRAS)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if _HOMES[name] in _EXTRAS:
            require_extra(_EXTRAS[_HOMES[name]], name)
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted(_HOMES)
