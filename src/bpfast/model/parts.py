"""A long DataFrame is read in parts, since a column for each level would outweigh it."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from bpfast.data.arrays import X_TABLE, is_pandas, row_at
from bpfast.utils.errors import InputError

PART_VALUES = 2**20

Method = TypeVar("Method", bound=Callable[..., Any])


def in_parts(method: Method) -> Method:
    """For a model's method that gives an array, or a pair of them, with a row for each of ``X``."""

    @wraps(method)
    def in_turn(model: Any, X: Any, *args: Any, **options: Any) -> Any:
        inputs = model.inputs
        if not (inputs.categories and is_pandas(X) and len(X) * len(inputs) > PART_VALUES):
            return method(model, X, *args, **options)
        if X.ndim == 1 and len(inputs.variables) > 1:  # one row
            return method(model, X, *args, **options)
        inputs.require_room_for(len(X), X_TABLE)  # the limit is that of the whole
        step, parts = PART_VALUES // len(inputs), []
        for first in range(0, len(X), step):
            try:
                parts.append(method(model, X.iloc[first : first + step], *args, **options))
            except InputError as error:
                raise _renumbered(error, first, X.index) from None
        if isinstance(parts[0], tuple):
            return tuple(map(np.concatenate, zip(*parts, strict=True)))
        return np.concatenate(parts)

    return cast(Method, in_turn)


def _renumbered(error: InputError, first: int, labels: Any) -> InputError:
    return error.renumbered(lambda place: row_at(first + place, labels))
