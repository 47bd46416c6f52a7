"""Reads the derivatives that a solver gives beside its values."""

from __future__ import annotations

from typing import Any

import numpy as np

from bpfast.data.arrays import Names, as_numbers, column_names, is_pandas
from bpfast.data.columns import Columns
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Option
from bpfast.utils.limits import LARGEST_TRAINED, apparent_shape, require_room

GRADIENTS = Option("gradients")


def read_gradients(
    given: Any, rows: int, inputs: Columns, outputs: Columns, x_names: Names
) -> Array | None:
    """As ``[row, output, input]``, or None if all are unknown. ``x_names`` are those of the user's
    ``X``, whose order is not that of the inputs if it has text columns or ids."""
    if outputs.classes is not None:
        raise InputError(GRADIENTS, " has no effect on class labels")
    numeric = {v.name: v.columns[0] for v in inputs.variables if not v.levels}
    if is_pandas(given) and given.ndim == 1:
        given = given.to_frame()
    own, shape, count = column_names(given) or (), apparent_shape(given), len(outputs)
    width = shape[-1] if len(shape) > 1 else 1
    places: list[int | None] = [*numeric.values()]
    if count > 1 and _are_named(own, outputs.names, "target") and len(own) == count:
        given = as_numbers(given, GRADIENTS, LARGEST_TRAINED, gaps=True)
        given = given[:, [*map(own.index, outputs.names or ())]]
    elif _are_named(own, x_names, "input"):
        places = [numeric.get(name) for name in own]
    elif x_names and width == len(x_names):
        places = [numeric.get(name) for name in x_names]
    shapes: list[tuple[int, ...]] = [(rows, count, len(places))]
    shapes += [(rows, len(places))] * (count == 1) + [(rows, count)] * (len(places) == 1)
    if shape not in shapes + [(rows,)] * (count == len(places) == 1):
        raise InputError(
            GRADIENTS,
            f" has shape {shape}, but must have shape {shapes[count == 1]}: the rows, "
            + "the targets, " * (count > 1)
            + "and the inputs",
        )
    require_room(GRADIENTS, (rows, count, len(inputs)))
    table = given if len(shape) < 3 else np.reshape(given, (rows, -1))
    values = as_numbers(table, GRADIENTS, LARGEST_TRAINED, gaps=True).reshape(shapes[0])
    gradients = np.full((rows, count, len(inputs)), np.nan)
    for column, place in enumerate(places):
        if place is not None:
            gradients[:, :, place] = values[:, :, column]
    return None if np.isnan(gradients).all() else gradients


def _are_named(own: tuple[str, ...], names: Names, role: str) -> bool:
    """Other names, such as dy/dx, go by their order. A mixture is likelier to be a slip."""
    if set(own).isdisjoint(names or ()):
        return False
    for name in own:
        if name not in (names or ()):
            raise InputError(GRADIENTS, f" has a column {name!r}, but no {role} has that name")
        if own.count(name) > 1:
            raise InputError(GRADIENTS, f" has more than one column {name!r}")
    return True
