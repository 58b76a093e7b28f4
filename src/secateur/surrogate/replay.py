"""A recorded episode played again, and what the agent makes of edits to its screens.

An edit is painted into the last few steps, and the agent sees those from its memory before them.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from secateur.arrays import Array, Floats, Ints
from secateur.environments.atari import Episode, Game
from secateur.errors import InputError
from secateur.policies.pixels.protocol import CheckedAgent, Memory
from secateur.progress import progress
from secateur.surrogate.logs import screen_hash

WINDOW = 4
_NEAR_TIE = 1e-4  # Batch size alone moves a score by some 1e-5 of the largest.


class Played(Protocol):
    @property
    def game(self) -> Game: ...
    @property
    def restarts(self) -> bool: ...
    @property
    def first_row(self) -> Ints: ...
    @property
    def screen(self) -> Ints: ...
    @property
    def action(self) -> Ints: ...


class Moment(NamedTuple):
    """A row of the table, its raw screens, and the agent's memory before it saw them."""

    row: int
    screens: Array
    memory: Memory


def replay(
    table: Played, agent: CheckedAgent, number: int, last: int
) -> Iterator[Sequence[Moment]]:
    """Play an episode's recorded actions up to a row. At each, give the last few moments."""
    episode, first = Episode(table.game, number, table.restarts), table.first_row[number]
    window: deque[Moment] = deque(maxlen=WINDOW)
    with progress("replaying", "steps", last + 1 - first) as bar:
        for row in range(first, last + 1):
            if screen_hash(episode.screens) != table.screen[row]:
                raise InputError(
                    f"the emulator does not repeat episode {number} of the table, which another "
                    "version of ale-py may have played. Record the table again."
                )
            if episode.fresh:
                window.clear()
                memory = agent.start(1)
            window.append(Moment(row, episode.screens.copy(), tuple(a.copy() for a in memory)))
            yield window
            _, memory = agent.act(episode.screens[None].copy(), memory)
            episode.step(int(table.action[row]))
            bar.update()


def scores_of(
    table: Played,
    agent: CheckedAgent,
    window: Sequence[Moment],
    versions: Sequence[Sequence[Array]],
) -> Floats:
    """The agent's scores at the end of the window: as it was, and then in each version."""
    versions, row = [[moment.screens for moment in window], *versions], window[-1].row
    memory = tuple(part.repeat(len(versions), axis=0) for part in window[0].memory)
    for frames in zip(*versions, strict=True):
        scores, memory = agent.act(np.stack(frames), memory)
    size = np.abs(scores[0][np.isfinite(scores[0])]).max()
    if scores[0].max() - scores[0, table.action[row]] > _NEAR_TIE * size:
        episode = np.searchsorted(table.first_row, row, side="right") - 1
        raise InputError(
            f"{agent.name} does not repeat the table's action at step "
            f"{row - table.first_row[episode]} of episode {episode}. It is not the agent that "
            "played, or it keeps state outside its memory."
        )
    return scores


def require_same_agent(table: Played, agent: CheckedAgent) -> None:
    for window in replay(table, agent, 0, min(int(table.first_row[1]), 60) - 1):
        scores_of(table, agent, window, [])
