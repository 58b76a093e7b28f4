"""A pixel agent from whose view one kind of object is erased."""

from dataclasses import dataclass

from secateur.arrays import Array, Floats
from secateur.policies.pixels.protocol import CheckedAgent, Memory
from secateur.sprites.cast import KIND, Cast
from secateur.sprites.editing import shift_object
from secateur.sprites.tracking import new_tracks


@dataclass(frozen=True)
class Blinded:
    agent: CheckedAgent
    cast: Cast
    kind: int

    @property
    def restarts(self) -> bool:
        return self.agent.restarts

    def start(self, episodes: int) -> Memory:
        return new_tracks(episodes), *self.agent.start(episodes)

    def act(self, frames: Array, memory: Memory) -> tuple[Floats, Memory]:
        frames, tracks = frames.copy(), memory[0].copy()
        for screens, own in zip(frames, tracks, strict=True):
            objects = self.cast.see(screens, own)
            for thing in objects[objects[:, KIND] == self.kind]:
                shift_object(self.cast, screens, thing, None)
        scores, rest = self.agent.act(frames, memory[1:])
        return scores, (tracks, *rest)
