"""Opening a pixel agent: a file, the user's own factory, or a live object."""

import os
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from secateur.api.factories import Arguments, resolved
from secateur.environments.atari import Game
from secateur.errors import InputError, require_one_of
from secateur.extras import require_extra
from secateur.files import reading
from secateur.policies.pixels import duelling, onnx_network
from secateur.policies.pixels.duelling import PixelPolicy
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.policies.pixels.stacks import PREPROCESSINGS, StackAgent, StackNetwork
from secateur.surrogate.paper.player import TreeAgent
from secateur.surrogate.rollouts import require_pure
from secateur.surrogate.small.player import ObjectTree
from secateur.surrogate.storage import load_tree
from secateur.workers import pieces
from secateur.workers.pieces import digest


def open_agent(
    policy: object, game: Game, arguments: Arguments, preprocessing: str | None, white: int | None
) -> CheckedAgent:
    """The agent, once it has shown on a few steps that it fits the game."""
    name = str(policy) if isinstance(policy, str | os.PathLike) else type(policy).__name__
    policy = resolved(policy, arguments)
    if white is not None and not (name.lower().endswith(".onnx") and white in (1, 255)):
        raise InputError("--white is 1 or 255, and is for an .onnx network")
    agent = _read(Path(policy), name, white) if isinstance(policy, str | os.PathLike) else policy
    if isinstance(agent, PixelPolicy):
        agent = onnx_network.of_policy(agent, name)
    elif hasattr(agent, "policy_class") and hasattr(agent, "save"):
        agent = _sb3().of_model(agent)
    made_for = agent.game if isinstance(agent, TreeAgent | ObjectTree | StackNetwork) else None
    if made_for not in (None, game.id):
        raise InputError(f"{name} is for {made_for}, not for {game.id}")
    if isinstance(agent, StackNetwork):
        agent = StackAgent(agent, _preprocessing(preprocessing or agent.preprocessing, name))
    elif preprocessing:
        raise InputError(f"--preprocessing is for a network, and {name} prepares its own frames")
    checked = CheckedAgent(agent, name, game.actions)
    scores = require_pure(game, checked)
    if store := pieces.current():
        store.require_same("agent", {"--policy": digest(agent), "the agent's scores": scores})
    return checked


def _read(path: Path, name: str, white: int | None) -> object:
    readers: dict[str, Callable[[], object]] = {
        ".safetensors": lambda: duelling.read(path, name),
        ".zip": lambda: _sb3().read(path),
        ".onnx": lambda: onnx_network.read(path, white),
        ".json": lambda: load_tree(path),
    }
    if path.suffix.lower() not in readers:
        raise InputError(
            f"{name} is not a pixel agent. Give package.module:factory, or a file that ends in "
            f"{' or '.join(readers)}."
        )
    with reading(path):
        path.open("rb").close()
    return readers[path.suffix.lower()]()


def _sb3() -> ModuleType:
    require_extra("torch", "a Stable-Baselines3 agent")
    from secateur.policies.pixels import sb3_network

    return sb3_network


def _preprocessing(stated: str | None, name: str) -> str:
    if stated is None:
        raise InputError(
            f"{name} does not say how its frames were prepared in training. Add --preprocessing "
            "sb3 (AtariWrapper and VecFrameStack) or --preprocessing gymnasium "
            "(AtariPreprocessing and FrameStackObservation)."
        )
    require_one_of("preprocessing", stated, PREPROCESSINGS)
    return stated
