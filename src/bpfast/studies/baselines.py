"""The plain models that a network has to beat."""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np

from bpfast.kernels.contract import Array
from bpfast.model.model import Model
from bpfast.training.dataset import Reading, prepare
from bpfast.training.options import Options
from bpfast.training.restarts import train
from bpfast.training.result import outputs_of
from bpfast.training.ridge import ridge


def _mean(seen: Reading, options: Options, x: Array) -> Array:
    mean = np.average(seen.sample.y, axis=0, weights=seen.sample.weight)
    return np.broadcast_to(mean, (len(x), len(mean)))


def _linear(seen: Reading, options: Options, x: Array) -> Array:
    return outputs_of(_linear_model(seen, options), x, options.n_jobs)


def _linear_model(seen: Reading, options: Options) -> Model:
    plain = Options(1, x_transform=options.x_transform, y_transform=options.y_transform, n_jobs=1)
    if seen.classes is not None:
        decay = float(seen.sample.weight.mean())
        logistic = replace(plain, method="lbfgs", hidden=(), output="softmax", weight_decay=decay)
        return train(seen, logistic, time.monotonic()).model
    data = prepare(seen, plain)
    layer = ridge(data.train)[0]
    model = Model.from_layers([(layer[:, :-1], layer[:, -1])])
    return replace(model, inputs=data.inputs, outputs=data.outputs)


BASELINES = {"mean": _mean, "linear": _linear}
