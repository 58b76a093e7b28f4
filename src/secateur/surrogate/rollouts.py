"""Episodes played side by side, so that the agent sees batches."""

from collections.abc import Callable, Sequence

import numpy as np

from secateur.arrays import Array, Floats, Ints
from secateur.environments.atari import Episode, Game
from secateur.environments.outcomes import Outcome
from secateur.errors import InputError
from secateur.policies.pixels.protocol import CheckedAgent, Memory
from secateur.progress import progress

_SIDE_BY_SIDE = 32


def play(
    game: Game,
    agent: CheckedAgent,
    numbers: Sequence[int],
    watch: Callable[[Episode], None] = lambda episode: None,
    steer: Callable[[Sequence[Episode], Floats], Ints] = lambda _, scores: scores.argmax(axis=1),
) -> list[Outcome]:
    """`watch` sees each screen before the agent does. `steer` turns its scores into actions."""
    outcomes = []
    with progress(f"{agent.name} plays", "steps") as bar:
        for first in range(0, len(numbers), _SIDE_BY_SIDE):
            batch = numbers[first : first + _SIDE_BY_SIDE]
            episodes = running = [Episode(game, number, agent.restarts) for number in batch]
            frames, memory = np.stack([each.screens for each in running]), agent.start(len(batch))
            for episode in running:
                watch(episode)
            while running:
                scores, memory = agent.act(frames, memory)
                frames = np.empty_like(frames)  # The agent may keep the old ones, or change them.
                actions = steer(running, scores)
                for episode, screens, action in zip(running, frames, actions, strict=True):
                    episode.screens = screens
                    episode.step(int(action))
                    if not episode.over:
                        watch(episode)
                bar.update(len(running))
                memory = _restarted(agent, running, memory)
                if len(rows := [k for k, each in enumerate(running) if not each.over]) < len(
                    frames
                ):
                    running, frames = [running[k] for k in rows], frames[rows]
                    memory = tuple(part[rows] for part in memory)
            outcomes += [Outcome(each.score, each.steps, each.finished) for each in episodes]
    return outcomes


def require_pure(game: Game, agent: CheckedAgent) -> None:
    """Try the agent on a few steps, so that its faults show before any long work.

    One episode of a batch must then score the same when it is replayed alone from halfway.
    """
    episode, screens = Episode(game, 0, agent.restarts), []
    for step in range(40):
        screens.append(episode.screens.copy())
        episode.step(step % len(game.actions))
    steps = np.reshape(screens[4:], (3, 12, *episode.screens.shape)).swapaxes(0, 1)

    def trial(steps: Array, memory: Memory) -> tuple[Floats, Memory]:
        for frames in steps:
            scores, memory = agent.act(frames.copy(), memory)
        return scores, memory

    shapes = [part.shape for part in agent.start(3)]
    _, halfway = trial(steps[:6], agent.start(3))
    if agent.restarts and [part.shape for part in halfway] != shapes:
        raise InputError(f"{agent.name} restarts, so its memory must keep the shapes from start")
    alone = tuple(part[1:2].copy() for part in halfway)
    expected, found = trial(steps[6:8], halfway)[0][1], trial(steps[6:8, 1:2], alone)[0][0]
    if not np.allclose(found, expected, 1e-3, 1e-3 * np.abs(expected[np.isfinite(expected)]).max()):
        raise InputError(
            f"{agent.name} gives other scores when it is shown the same frames again. A pixel "
            "agent keeps all its state in its memory, treats each episode of a batch on its own "
            "(call eval() on a torch module), and returns scores, not a sampled action."
        )


class RandomPlayer:
    def __init__(self, game: Game, restarts: bool) -> None:
        self._actions, self.restarts = len(game.actions), restarts
        self._random = np.random.default_rng(game.seed)

    def start(self, episodes: int) -> Memory:
        return ()

    def act(self, frames: Array, memory: Memory) -> tuple[Floats, Memory]:
        return self._random.random((len(frames), self._actions)), memory


def _restarted(agent: CheckedAgent, episodes: list[Episode], memory: Memory) -> Memory:
    if fresh := [row for row, episode in enumerate(episodes) if episode.fresh]:
        memory = tuple(part.copy() for part in memory)
        for part, blank in zip(memory, agent.start(len(fresh)), strict=True):
            part[fresh] = blank
    return memory
