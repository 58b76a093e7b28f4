"""A Stable-Baselines3 callback that checks the policy while it learns."""

import re
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from secateur.api.check import check
from secateur.api.options import Names, require_whole
from secateur.checking.results import CheckResult


class CheckCallback(BaseCallback):
    """Check `property` in `model` at the start, `every` so many steps, and at the end.

    Each number is logged as `secateur/NAME`, or for a range with `_min` and `_max`. A property
    with no short and plain name is `property_1`, and so on.
    `history` has each result by its step. The options are those of `check`.
    """

    def __init__(
        self, model: object, property: Names = None, every: int = 10_000, **options: Any
    ) -> None:
        super().__init__()
        require_whole(1, every=every)
        self._checked, self._property, self._every, self._options = model, property, every, options
        self.history: dict[int, CheckResult] = {}

    def _on_training_start(self) -> None:
        self._check()

    def _on_step(self) -> bool:
        if self.num_timesteps // self._every > self._last // self._every:
            self._check()
        return True

    def _on_training_end(self) -> None:
        self._check()

    def _check(self) -> None:
        self._last = step = self.model.num_timesteps
        self.history[step] = result = check(
            self._checked, self.model, self._property, **self._options
        )
        # A row of its own: what the algorithm has recorded waits for the algorithm's dump.
        logger = Logger(self.logger.dir, self.logger.output_formats)
        logger.set_level(self.logger.level)
        logger.record("time/total_timesteps", step, exclude="tensorboard")
        for number, answer in enumerate(result.results, 1):
            # The library cuts long keys, and does not quote them in its CSV file.
            plain = re.fullmatch(r"[\w-]{1,24}", answer.name or "")
            name = answer.name if plain else f"property_{number}"
            least, most = answer.numbers()
            ends = {"": least} if least == most else {"_min": least, "_max": most}
            for end, value in ends.items():
                logger.record(f"secateur/{name}{end}", value)
        logger.dump(step)
