"""Episodes played side by side, so that the agent sees batches."""

from collections.abc import Callable, Sequence

import numpy as np

from secateur.arrays import Array, Floats, Ints
from secateur.environments.atari import Episode, Game
from secateur.environments.outcomes import Outcome, collect
from secateur.errors import InputError
from secateur.policies.pixels.protocol import CheckedAgent, Memory
from secateur.progress import progress
from secateur.workers.pieces import Piece

SIDE_BY_SIDE = 8


def play(
    game: Game,
    agent: CheckedAgent,
    numbers: Sequence[int],
    watch: Callable[[Episode], None] = lambda episode: None,
    steer: Callable[[Sequence[Episode], Floats], Ints] = lambda _, scores: scores.argmax(axis=1),
) -> list[Outcome]:
    """`watch` sees each screen before the agent does. `steer` turns its scores into actions."""
    episodes = running = [Episode(game, number, agent.restarts) for number in numbers]
    frames, memory = np.stack([each.screens for each in running]), agent.start(len(numbers))
    for episode in running:
        watch(episode)
    with progress("playing", "steps") as bar:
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
            rows = [k for k, each in enumerate(running) if not each.over]
            if len(rows) < len(running):
                running, frames = [running[k] for k in rows], frames[rows]
                memory = tuple(part[rows] for part in memory)
    return [Outcome(each.score, each.steps, each.finished) for each in episodes]


def outcomes_of(
    game: Game,
    agent: CheckedAgent,
    numbers: range,
    name: Sequence[object],
    disguise: Callable[[CheckedAgent], CheckedAgent] = lambda agent: agent,
) -> tuple[Outcome, ...]:
    """The `name` tells this player from the command's others."""

    def piece(agent: CheckedAgent, group: range) -> Piece:
        return {"outcomes": play(game, disguise(agent), group)}

    return collect(piece, agent, numbers, SIDE_BY_SIDE, agent.name, ["outcomes", name]).outcomes


def by_chance(game: Game, restarts: bool, numbers: range) -> tuple[Outcome, ...]:
    def piece(_: None, group: range) -> Piece:
        return {"outcomes": play(game, random_player(game, restarts, group.start), group)}

    return collect(piece, None, numbers, SIDE_BY_SIDE, "chance", ["chance"]).outcomes


def require_pure(game: Game, agent: CheckedAgent) -> Floats:
    """Try the agent on a few steps, so that its faults show before any long work. Give its scores.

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
    scores = trial(steps[6:8], halfway)[0]
    expected, found = scores[1], trial(steps[6:8, 1:2], alone)[0][0]
    if not np.allclose(found, expected, 1e-3, 1e-3 * np.abs(expected[np.isfinite(expected)]).max()):
        raise InputError(
            f"{agent.name} gives other scores when it is shown the same frames again. A pixel "
            "agent keeps all its state in its memory, treats each episode of a batch on its own "
            "(call eval() on a torch module), and returns scores, not a sampled action."
        )
    return scores


def random_player(game: Game, restarts: bool, stream: int = 0) -> CheckedAgent:
    return CheckedAgent(_Chance(game, restarts, stream), "chance", game.actions)


class _Chance:
    def __init__(self, game: Game, restarts: bool, stream: int) -> None:
        self._actions, self.restarts = len(game.actions), restarts
        self._random = np.random.default_rng([game.seed, stream])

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
