"""A model's outputs as a study sees them: a column for each, or for each class's probability."""

from __future__ import annotations

from typing import Any

from bpfast.model.model import Model
from bpfast.utils.arrays import Array


def output_names(model: Model) -> list[Any]:
    return model.outputs.labels("y") if model.classes is None else model.classes.tolist()


def predicted(model: Model, x: Array) -> Array:
    """``[row, output]``."""
    predict = model.predict if model.classes is None else model.predict_proba
    return predict(x).reshape(len(x), -1)
