"""PRISM expressions over the values of an observation, which are real numbers."""

from collections.abc import Sequence

import numpy as np

from secateur.arrays import Floats
from secateur.environments.interpreter import Routines
from secateur.errors import InputError, Source, Span
from secateur.limits import deep_nesting
from secateur.prism.expressions import Read, Type
from secateur.prism.parser import parse_expression, parse_model
from secateur.prism.scope import Scope
from secateur.prism.syntax import Formula


class OverObservations:
    """Gives (observations, expressions). A name stands for its value, even if PRISM reserves it."""

    @deep_nesting()
    def __init__(
        self,
        texts: Sequence[str],
        names: Sequence[str],
        wanted: Type | None = None,
        formulas: str = "",
    ) -> None:
        self._columns = [names.index(text) for text in texts if text in names and not wanted]
        if len(self._columns) == len(texts):
            self._routines = None
            return
        scope = Scope({})
        scope.declare(x for x in parse_model(Source("names", formulas)) if isinstance(x, Formula))
        for number, name in enumerate(names):
            span = Span(Source("observation", name), 0, len(name))
            scope.names[name] = Read(
                Type.INT if name == "s" else Type.DOUBLE, span, 1, True, number
            )
        terms = [parse_expression(Source("expression", text)) for text in texts]
        typed = [
            scope.typed(t, wanted, "a condition") if wanted else scope.resolve(t) for t in terms
        ]
        self._routines = Routines(typed, len(names))

    def __call__(self, observations: Floats) -> Floats:
        if self._routines is None:
            return observations[:, self._columns]
        values, failed, address = self._routines.evaluate_rows(
            np.ascontiguousarray(observations, float)
        )
        if failed >= 0:
            origin, cause = self._routines.assembler.why_undefined(address)
            raise InputError(origin.span.explain(cause, f"for {observations[failed].tolist()}"))
        return values
