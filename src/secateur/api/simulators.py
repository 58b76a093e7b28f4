"""Opening an environment that can only be run, with a policy in it."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from secateur import limits, zoo
from secateur.api.gym_models import another_env, open_env
from secateur.api.inputs import Names, const_pairs, open_policy, stated_binding, way_of_acting
from secateur.api.options import refuse_options, require_whole
from secateur.checking.driving import Driver
from secateur.checking.measures import Measure, read_measure
from secateur.checking.simulation import Simulation
from secateur.environments.simulator import Simulator
from secateur.errors import InputError
from secateur.policies.fitting import fit_to_simulator
from secateur.policies.policy import Policy

_EPISODES = 100
_STEPS = 1000  # For an environment with no time limit.
_READING = ("policy_arg", "normalize", "activation", "weights")
_TAKEN = (*_READING, "const", "features", "actions", "disabled", "binding")


def open_simulator(
    env: object, policy: object, max_steps: int | None, seed: int, options: Mapping[str, Any]
) -> tuple[Simulator, Policy]:
    refuse_options(options, _TAKEN, "an environment that is simulated")
    require_whole(0, 2**31 - 1, seed=seed)
    require_whole(1, max_steps=1 if max_steps is None else max_steps)
    if isinstance(env, str | os.PathLike) and (zoo.find(env) or Path(env).is_file()):
        raise InputError(f"{env} is a model, which is checked exactly with --property")
    if policy is None:
        raise InputError("add --policy: a measure is estimated by letting it play")
    keywords = dict(const_pairs(options.get("const")))
    if named := isinstance(env, str):
        keywords |= {"max_episode_steps": max_steps} if max_steps else {}
    first, name = open_env(env, keywords)
    own = (
        first.spec.max_episode_steps if first.spec else getattr(first.unwrapped, "max_steps", None)
    )
    cap = min(filter(None, (own, max_steps)), default=_STEPS)
    make = partial(another_env, first.spec) if named else None
    simulator = Simulator(name.removeprefix("gym:"), first, make, int(cap), int(seed))
    flags = (options.get("features"), options.get("actions"), options.get("disabled"))
    reading: dict[str, Any] = {key: options.get(key) for key in _READING}
    stated = stated_binding(options.get("binding"), *flags)
    return simulator, fit_to_simulator(open_policy(policy, **reading), simulator, stated)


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
    return Simulation(
        driver, read_measures(measure, episodes, simulator.max_steps), episodes
    ), bound


def read_measures(measure: Names, episodes: int, max_steps: int) -> list[Measure]:
    require_episodes(episodes, max_steps)
    texts = [measure] if isinstance(measure, str) else measure or ["return"]
    return [read_measure(text, max_steps) for text in texts]


def require_episodes(episodes: int, max_steps: int) -> None:
    require_whole(2, episodes=episodes)
    limits.ROLLOUT_STEPS.require(
        int(episodes) * int(max_steps), "--episodes times --max-steps is {}"
    )
