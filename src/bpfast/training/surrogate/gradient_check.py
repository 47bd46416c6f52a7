"""Tells the user of gradients that cannot be those of the values."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bpfast.data.gradients import GRADIENTS
from bpfast.model.model import Model
from bpfast.model.predictions import Predictions
from bpfast.utils.errors import Message
from bpfast.utils.text import list_names

MAX_ROWS = 200
FITS = 0.3  # a scaled RMSE of the values, under which a model's slopes are worth comparing with
MISSES = 0.5  # and one from which the gradients may have pulled it off the values
DIFFERS = 0.3  # of the slopes' size, and of the steepest input's for an input that hardly matters


@np.errstate(all="ignore")
def gradient_doubts(model: Model, trained: Predictions) -> list[Message]:
    """A model that has both to fit ends up missing one or the other."""
    if trained.data.gradients is None:
        return []
    data = trained.data.take(np.arange(len(trained.data))[:: len(trained.data) // MAX_ROWS + 1])
    inputs, targets = model.committee[0].encoding.unscaled(len(data.inputs)), model.target_encoding
    inputs = inputs.fitted(data.x, data.inputs, "standard")
    own = replace(data, gradients=model.jacobian(data.x))
    given, fitted = (np.ma.masked_invalid(d.scaled_slopes(inputs, targets)) for d in (data, own))
    sizes, misses = (np.ma.median(abs(each), axis=0) for each in (fitted, given - fitted))
    sizes = np.maximum(sizes, DIFFERS * sizes.max(axis=1, keepdims=True))
    errors = trained.scaled_errors(targets)
    wrong = np.ma.filled(misses > DIFFERS * sizes, False) & (errors < FITS)[:, None]
    wrong &= ~model.inputs.constant  # the values say nothing of those
    names = [
        data.inputs.label(column, "x") for column in np.flatnonzero(wrong.any(axis=0)).tolist()
    ]
    cause = (
        f" by {list_names(names)} do not agree with the values: check their sign, units and order"
    )
    if names:
        return [Message("The ", GRADIENTS, cause)]
    lost = (errors > MISSES) & ~np.isnan(trained.data.gradients).all(axis=(0, 2))
    advice = Message(": unless they are that noisy, check the sign, units and order of ", GRADIENTS)
    return [Message("The model misses even its training rows widely", advice)] * bool(lost.any())
