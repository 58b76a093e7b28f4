"""A Gymnasium environment's transition table, believed only once seeded steps agree with it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from copy import deepcopy
from math import isfinite, log
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.wrappers import TimeLimit

from secateur.errors import InputError, UnsupportedError, users_code

_EPISODES, _STEPS = 400, 12
_LONG_EPISODES, _LONG_STEPS = 2, 1100
_RECORDERS = ("Monitor", "RecordVideo", "RecordEpisodeStatistics", "HumanRendering")
_SURPRISE = 30  # A true table is refused with a chance of some e^-30 for each count.


class Outcome(NamedTuple):
    state: int
    reward: float
    terminated: bool


class TransitionTable(NamedTuple):
    """`rows[state][action]` gives each outcome's probability, and `starts` each first state's.

    `masks[state][action]` is the environment's action mask, if it has one.
    """

    rows: list[list[dict[Outcome, float]]]
    starts: dict[int, float]
    time_limit: int | None
    masks: list[list[bool]] | None = None

    def going(self) -> list[int]:
        """The states in which an episode can be under way."""
        found, pending = set(self.starts), list(self.starts)
        while pending:
            onward = {
                o.state for each in self.rows[pending.pop()] for o in each if not o.terminated
            }
            pending += [state for state in onward - found if 0 <= state < len(self.rows)]
            found |= onward
        return sorted(found & set(range(len(self.rows))))


def read_table(environment: gymnasium.Env[Any, Any], name: str) -> TransitionTable:
    """The environment itself is left as it is."""
    inner, spaces = environment.unwrapped, (environment.observation_space, environment.action_space)
    sizes = [int(each.n) for each in spaces if isinstance(each, Discrete) and not each.start]
    if not hasattr(inner, "P") or len(sizes) < 2:
        raise UnsupportedError(
            f"{name} has no transition table: that takes Discrete observations and actions, "
            "counted from 0, and the attribute P, as FrozenLake has them"
        )
    with users_code(f"reading the table of {name}"):
        rows = [[_row(inner.P[s][a]) for a in range(sizes[1])] for s in range(sizes[0])]
        trial = _copy(environment)
        trial.unwrapped.render_mode = None
        chances = getattr(inner, "initial_state_distrib", None)
        starts = {int(trial.reset(seed=0)[0]): 1.0} if chances is None else _starts(chances)
        table = TransitionTable(rows, starts, _time_limit(environment))
        _require_whole(table, name)
        limit = _require_agreement(trial, table, name)
        return table._replace(time_limit=limit, masks=_masks(trial, len(rows)))


def _copy(environment: Any, memo: dict[int, Any] | None = None) -> Any:
    """Without the wrappers that only record, whose files our steps must not fill."""
    memo = {} if memo is None else memo
    if isinstance(environment, gymnasium.Wrapper):
        inside = _copy(environment.env, memo)
        if type(environment).__name__ in _RECORDERS:
            memo[id(environment)] = inside
    return deepcopy(environment, memo)


def _masks(environment: Any, states: int) -> list[list[bool]] | None:
    """As MaskablePPO asks for them, or else as Taxi offers them."""
    inner, masks = environment.unwrapped, []
    if environment.has_wrapper_attr("action_masks") and hasattr(inner, "s"):
        for inner.s in range(states):
            # It may fill the same array each time.
            masks.append(np.array(environment.get_wrapper_attr("action_masks")()))
    elif callable(getattr(inner, "action_mask", None)) and hasattr(inner, "encode"):
        masks = [np.array(inner.action_mask(state)) for state in range(states)]
    return np.array(masks, bool).tolist() or None


def _row(entries: Any) -> dict[Outcome, float]:
    row: dict[Outcome, float] = defaultdict(float)
    for probability, state, reward, terminated in entries:
        if probability:
            row[Outcome(int(state), float(reward), bool(terminated))] += float(probability)
    return dict(row)


def _starts(chances: Any) -> dict[int, float]:
    return {int(state): float(chances[state]) for state in np.flatnonzero(chances)}


def _time_limit(environment: Any) -> int | None:
    limits = []
    while isinstance(environment, gymnasium.Wrapper):
        if isinstance(environment, TimeLimit):
            limits.append(environment._max_episode_steps)
        environment = environment.env
    return min(limits, default=None)


def _require_whole(table: TransitionTable, name: str) -> None:
    for state in table.going():
        for action, outcomes in enumerate(table.rows[state]):
            known = all(0 <= o.state < len(table.rows) and isfinite(o.reward) for o in outcomes)
            if not (
                known and abs(sum(outcomes.values()) - 1) < 1e-6 and min(outcomes.values()) > 0
            ):
                raise InputError(
                    f"in {name}, P[{state}][{action}] is not a distribution over its states"
                )


def _require_agreement(environment: Any, table: TransitionTable, name: str) -> int | None:
    """Short episodes of random actions, which begin anywhere if the state can be set, and long ones
    that put off their end. Give the time limit, which the environment may keep for itself."""
    random, inner, going = np.random.default_rng(0), environment.unwrapped, table.going()
    cuts: set[int] = set()
    longest = 0
    seen: Counter[Hashable] = Counter()
    expected: dict[Hashable, float] = defaultdict(float)

    def tally(chances: Mapping[Any, float], found: object, group: str, what: str) -> None:
        """Outcomes are counted by their place in the table's row, over all rows."""
        if found not in chances:
            raise _departure(name, f"{what} gave {found}, which the table lacks")
        for place, (outcome, chance) in enumerate(chances.items()):
            expected[group, len(chances), place] += chance
            seen[group, len(chances), place] += outcome == found

    for episode in range(-_LONG_EPISODES, _EPISODES):
        state, _ = environment.reset(seed=episode + _LONG_EPISODES)
        tally(table.starts, int(state), "a start", "reset()")
        settable = np.array_equal(getattr(inner, "s", -1), state)
        if settable and episode > 0 and episode % 4:
            state = inner.s = going[random.integers(len(going))]
        steps, step = _LONG_STEPS if episode < 0 else _STEPS * (1 if settable else 4), 0
        while (step := step + 1) <= steps:
            row = table.rows[state]
            action = int(random.integers(len(row)))
            if episode < 0:
                action = min(range(len(row)), key=lambda a: (_risk(row[a]), a != action))
            after, reward, terminated, truncated, _ = environment.step(action)
            outcome = Outcome(int(after), float(reward), bool(terminated))
            tally(row[action], outcome, "an outcome", f"action {action} in state {state}")
            if truncated:
                cuts.add(step)
                break
            if terminated and episode < 0 and settable:  # Its count of steps goes on.
                after = inner.s = going[0]
            elif terminated:
                break
            state, longest = after, max(longest, step)
    if len(cuts) > 1 or (cuts and longest >= min(cuts)):
        raise _departure(name, f"it cut only some episodes short, after {min(cuts)} steps")
    for key, mean in expected.items():  # Chernoff's bound on a sum of coin tosses.
        if (count := seen[key]) * log(max(count, 1) / mean) - count + mean > _SURPRISE:
            raise _departure(name, f"an outcome came {count} times, where {mean:.0f} were due")
    return min(cuts, default=table.time_limit)


def _risk(outcomes: Mapping[Outcome, float]) -> float:
    return sum(chance for outcome, chance in outcomes.items() if outcome.terminated)


def _departure(name: str, evidence: str) -> UnsupportedError:
    return UnsupportedError(
        f"{name} departs from its own transition table, so a check of that would mislead: "
        f"{evidence}. A wrapper, or an option such as fickle_passenger, can cause this."
    )
