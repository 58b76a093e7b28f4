"""A training run in a folder, from which it continues as if it had never stopped.

Each save adds the frames since the last one as a new file, and then replaces `state.safetensors`,
which has all else and names the files that count. A kill at any point leaves the last save whole.
"""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from secateur.errors import InputError
from secateur.files import atomic
from secateur.policies.binding import require_version
from secateur.training.rainbow.arcade import Arcade
from secateur.training.rainbow.learner import Learner

FORMAT_VERSION = 1
_HEADER = "secateur"
_REPLAY = ("actions", "rewards", "first", "terminal", "sums")
STATE = "state.safetensors"


class Checkpoint:
    """`options` are what must be the same for a run to be continued."""

    def __init__(
        self, folder: Path, options: Mapping[str, Any], learner: Learner, arcade: Arcade
    ) -> None:
        self._folder, self._file = folder, folder / STATE
        self._options = json.loads(json.dumps(options))
        self._learner = learner
        self._arcade = arcade
        self._cuts = [0]  # The moments between the files of frames.

    def save(self) -> None:
        replay, cuts = self._learner.replay, self._cuts
        if cuts[-1] == replay.moments:
            return
        with atomic(self._frames_file(cuts[-1])) as draft:
            rows = np.arange(cuts[-1], replay.moments) % len(replay.frames)
            np.savez_compressed(draft, frames=replay.frames[rows])
        cuts.append(replay.moments)
        overwritten = sum(end <= replay.moments - len(replay.frames) for end in cuts[1:])
        header = {
            "format_version": FORMAT_VERSION,
            "options": self._options,
            "cuts": cuts[overwritten:],
            "updates": self._learner.updates,
            "world": self._arcade.state(),
        }
        with atomic(self._file) as draft:
            try:
                tensors = {name: each.contiguous() for name, each in self._tensors().items()}
                save_file(tensors, draft, {_HEADER: json.dumps(header)})
            except SafetensorError as error:
                raise OSError(str(error)) from None
        for _ in range(overwritten):
            self._frames_file(cuts.pop(0)).unlink(missing_ok=True)

    def restore(self) -> None:
        """Take up the last save, if there is one."""
        if not self._file.exists():
            return
        try:
            with safe_open(self._file, "pt") as file:
                header = json.loads(file.metadata()[_HEADER])
                require_version(header["format_version"], FORMAT_VERSION, str(self._file))
                self._require_same(header["options"])
                replay, self._cuts = self._learner.replay, header["cuts"]
                replay.moments, self._learner.updates = self._cuts[-1], header["updates"]
                self._learner.draw()
                for name, tensor in self._tensors().items():
                    tensor.copy_(file.get_tensor(name))
            for start, end in zip(self._cuts, self._cuts[1:], strict=False):
                with np.load(self._frames_file(start)) as stored:
                    if stored.zip.getinfo("frames.npy").file_size > 2 * replay.frames.nbytes:
                        raise ValueError("a file has more frames than the replay")
                    replay.frames[np.arange(start, end) % len(replay.frames)] = stored["frames"]
        except InputError:
            raise
        except (
            *(SafetensorError, BadZipFile, zlib.error, OSError, EOFError),
            *(ValueError, KeyError, TypeError, RuntimeError),
        ) as error:
            raise InputError(f"the run in {self._folder} is damaged: {error}") from None
        self._arcade.restore(header["world"])

    def _require_same(self, stored: Mapping[str, Any]) -> None:
        for name, value in self._options.items():
            if stored.get(name) != value:
                raise InputError(
                    f"the run in {self._folder} has {name} {stored.get(name)}, not {value}. "
                    "Give its own options to continue it, or another folder to start afresh."
                )

    def _tensors(self) -> dict[str, torch.Tensor]:
        """They share their memory with the learner."""
        learner = self._learner
        tensors = {f"replay.{k}": torch.from_numpy(getattr(learner.replay, k)) for k in _REPLAY}
        for k, parameter in enumerate(learner.network.parameters()):
            tensors |= {f"online.{k}": parameter.state, f"target.{k}": learner.target.copies[k]}
            tensors[f"drawn.{k}"] = (
                parameter.drawn.detach()
            )  # Drawn again, it might round otherwise.
        return tensors

    def _frames_file(self, start: int) -> Path:
        return self._folder / f"frames-{start}.npz"
