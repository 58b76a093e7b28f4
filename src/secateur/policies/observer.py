"""A binding applied to a model: it turns states into inputs."""

from collections.abc import Callable, Sequence

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.environments.space import StateSpace
from secateur.errors import InputError, Source
from secateur.limits import deep_nesting
from secateur.policies.binding import Binding, Feature
from secateur.prism.expressions import Type
from secateur.prism.operators import require
from secateur.prism.parser import parse_expression


class Observer:
    """Gives a row of single-precision inputs for each state."""

    @deep_nesting()
    def __init__(self, binding: Binding, space: StateSpace) -> None:
        self._features, self._space = binding.features, space
        expressions = []
        for number, feature in enumerate(binding.features, 1):
            term = parse_expression(Source(f"feature {number}", feature.expression))
            expression = space.program.scope.resolve(term)
            if feature.one_hot and expression.type is Type.DOUBLE:
                require(expression, Type.INT, "a one-hot feature", term.span)
            expressions.append(expression)
        self.expressions = tuple(expressions)

    def __call__(self, states: Ints) -> Floats:
        values = self._space.finite(self.expressions, states, "feature")
        return encoded(self._features, values, lambda row: self._space.locate(states[row]))


def encoded(features: Sequence[Feature], values: Floats, locate: Callable[[int], str]) -> Floats:
    """From a value for each feature to the inputs. `locate` says where a row is, for an error."""
    plain = all(feature.is_plain for feature in features)
    with np.errstate(over="ignore"):
        inputs = values.astype(np.float32) if plain else _scaled(features, values, locate)
    if not np.isfinite(inputs).all():
        where = locate(int(np.isfinite(inputs).all(axis=1).argmin()))
        raise InputError(f"a feature is too large for a network's single precision,\n  {where}")
    return inputs


def _scaled(features: Sequence[Feature], values: Floats, locate: Callable[[int], str]) -> Floats:
    columns = []
    for feature, column in zip(features, values.T[:, :, None], strict=True):
        if not feature.one_hot:
            limit = feature.clip or np.inf
            columns.append(((column - feature.offset) * feature.scale).clip(-limit, limit))
            continue
        low, high = feature.one_hot
        columns.append(column == np.arange(low, high + 1))
        if len(outside := np.flatnonzero(~columns[-1].any(axis=1))):
            raise InputError(
                f"{feature.expression} is {column[outside[0], 0]:.0f}, outside its one-hot "
                f"range [{low}..{high}],\n  {locate(int(outside[0]))}"
            )
    return np.concatenate(columns, axis=1, dtype=np.float32)
