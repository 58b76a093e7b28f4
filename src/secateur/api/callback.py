"""A Stable-Baselines3 callback that checks the policy while it learns."""

from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from secateur.api.check import check
from secateur.api.inputs import Names
from secateur.api.options import require_whole
from secateur.checking.results import CheckResult


class CheckCallback(BaseCallback):
    """Check `property` in `model` at the start, `every` so many steps, and at the end.

    Each number is logged as `secateur/NAME`, or of a range as `secateur/NAME/min` and `/max`.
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
        for answer in result.results:
            least, most = answer.numbers()
            for end, number in (
                {"": least} if least == most else {"/min": least, "/max": most}
            ).items():
                self.logger.record(f"secateur/{answer.title()}{end}", number)
        self.logger.dump(step)
