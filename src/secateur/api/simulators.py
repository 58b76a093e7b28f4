"""Opening an environment that can only be run, with a policy in it."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from secateur import limits, zoo
from secateur.api.gym_models import another_env, open_env
from secateur.api.inputs import (
    BINDING,
    READING,
    const_pairs,
    open_policy,
    stated_binding,
    way_of_acting,
)
from secateur.api.options import Names, listed, picked, refuse_options, require_whole
from secateur.checking.driving import Driver
from secateur.checking.measures import Measure, read_measure
from secateur.checking.simulation import Simulation
from secateur.environments.simulator import Simulator
from secateur.errors import InputError
from secateur.policies.fitting import fit_to_simulator
from secateur.policies.policy import Policy

_EPISODES = 100
_STEPS = 1000  # For an environment with no time limit.


def open_simulator(
    env: object, policy: object, max_steps: int | None, seed: int, options: Mapping[str, Any]
) -> tuple[Simulator, Policy]:
    refuse_options(options, ("const", *READING, *BINDING), "an environment that is simulated")
    require_whole(0, 2**31 - 1, seed=seed)
    require_whole(1, max_steps=1 if max_steps is None else max_steps)
    if isinstance(env, str | os.PathLike) and (zoo.find(env) or Path(env).is_file()):
        raise InputError(f"{env} is a model, which is checked exactly with --property")
    require_player(policy)
    keywords = dict(const_pairs(options.get("const")))
    if named := isinstance(env, str):
        keywords |= {"max_episode_steps": max_steps} if max_steps else {}
    first, name = open_env(env, keywords)
    spec = first.spec
    own = spec.max_episode_steps if spec else getattr(first.unwrapped, "max_steps", None)
    cap = min(filter(None, (own, max_steps)), default=_STEPS)
    make = partial(another_env, spec) if named else None
    simulator = Simulator(name.removeprefix("gym:"), first, make, int(cap), int(seed))
    stated = stated_binding(**picked(options, BINDING))
    opened = open_policy(policy, **picked(options, READING))
    return simulator, fit_to_simulator(opened, simulator, stated)


def open_simulation(
    env: object, policy: object, measure: Names, given: Mapping[str, Any]
) -> tuple[Simulation, Policy]:
    """`given` has the other options that the user gave."""
    rest = dict(given)
    episodes = rest.pop("episodes", _EPISODES)
    max_steps = rest.pop("max_steps", None)
    seed = rest.pop("seed", 0)
    sampling = rest.pop("stochastic", False), rest.pop("epsilon", None)
    simulator, bound = open_simulator(env, policy, max_steps, seed, rest)
    driver = Driver(simulator, bound.binding, way_of_acting(bound, *sampling))
    require_episodes(episodes, simulator.max_steps)
    measures = read_measures(measure, simulator.max_steps)
    return Simulation(driver, measures, episodes), bound


def require_player(policy: object) -> None:
    if policy is None:
        raise InputError("add --policy: a measure is estimated by letting it play")


def read_measures(measure: Names, max_steps: int) -> list[Measure]:
    return [read_measure(text, max_steps) for text in listed(measure) or ["return"]]


def require_episodes(episodes: int, max_steps: int) -> None:
    require_whole(2, episodes=episodes)
    steps = int(episodes) * int(max_steps)
    limits.ROLLOUT_STEPS.require(steps, "--episodes times --max-steps is {}")
