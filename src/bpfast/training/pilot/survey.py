"""What is settled before the search: which cells are wild, and on which scales the nets work."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bpfast.data.dataset import Dataset
from bpfast.data.encoding import Encoding
from bpfast.training.embedding import with_level_medians
from bpfast.training.far_targets import far_from_model, without_targets
from bpfast.training.options import TRANSFORM_OPTIONS, Options
from bpfast.training.pilot.effort import PILOT_ROWS, pilot_effort
from bpfast.training.pilot.pilot import Pilot
from bpfast.training.pilot.screening import complete_rows, without_input_codes, without_wild_targets
from bpfast.training.pilot.transforms import evident_transforms, floors
from bpfast.training.surrogate.tolerance import Tolerance
from bpfast.training.training_set import named_transforms, require_domain
from bpfast.utils.arrays import Array
from bpfast.utils.checks import is_auto
from bpfast.utils.random import Purpose, generator

MAX_PILOT_TARGETS = 32  # each needs processes of its own
MAX_PILOT_INPUTS = 2000  # far more than the rows could rank
MAX_ORDERED_ROWS = 20_000  # enough to find the pilot's rows for a target that is mostly gaps
PILOT_TIME = 0.25  # of max_time


class Survey(NamedTuple):
    data: Dataset  # with its wild cells as gaps
    pilot: Pilot | None = None
    transforms: list[Encoding] | None = None  # of the inputs and of the targets, if any are chosen
    emphasis: Array | None = None  # see TrainingSet


@np.errstate(all="ignore")
def screened(data: Dataset, options: Options) -> Dataset:
    """For a study, whose held-out rows must not be scored against wild values either."""
    if data.screened or not options.screens:
        return data
    found = survey(data, options, time.monotonic()).data
    return replace(found, outputs=replace(found.outputs, floor=data.outputs.floor))


def survey(
    data: Dataset, options: Options, began: float, tolerance: Tolerance | None = None
) -> Survey:
    choosing = options.method == "auto" and not options.model
    if not (choosing or options.screens):
        return Survey(data)
    if options.model or not data.inputs.embeddings:
        return _survey(data, options, began, tolerance, choosing)
    has_pilot = data.outputs.classes is None and len(data.outputs) <= MAX_PILOT_TARGETS
    rough = with_level_medians(data) if has_pilot else data
    found = _survey(rough, options, began, tolerance, choosing)
    # The nets will see other columns than this pilot has.
    restored = found.data.embedded(data.inputs.embeddings, data.level_places())
    return found._replace(data=restored, pilot=None)


def _survey(
    data: Dataset, options: Options, began: float, tolerance: Tolerance | None, choosing: bool
) -> Survey:
    screening = options.screens
    data = without_input_codes(data) if screening else data
    if screening and options.model and data.outputs.classes is None:
        data = without_targets(data, far_from_model(options.model, data))
    named, order = _named_transforms(data, options), _preferred_rows(data, options.seed)
    # A target outside its transform's domain may yet turn out to be wild.
    require_domain(data, "", named[:1], Encoding.identity(len(data.outputs)))
    fixed = [
        None if choosing and is_auto(getattr(options, name)) else own
        for name, own in zip(TRANSFORM_OPTIONS, named, strict=True)
    ]
    too_wide = len(data.inputs) > MAX_PILOT_INPUTS or len(data.outputs) > MAX_PILOT_TARGETS
    if too_wide or data.outputs.classes is not None:
        if fixed[0] is None:
            named[0] = evident_transforms(data.x[order[:PILOT_ROWS]], data.with_own_ranges().inputs)
        return Survey(data, None, named if choosing else None)

    relative = tolerance.is_relative(data.y[order]) if tolerance else False
    deadline = None if options.max_time is None else began + PILOT_TIME * options.max_time
    with pilot_effort(options, len(data.outputs), deadline) as effort:

        def fit(rows: Dataset, insist: bool = False) -> Pilot:
            require_domain(rows, "", [], named[1])
            # Every row has to be in a transform's domain, and not only the pilot's.
            return Pilot.of(rows.with_own_ranges(), order, fixed, effort, insist | relative)

        data, pilot, emphasis = (
            without_wild_targets(data, fit, effort, options.loss == "robust")
            if screening
            else (data, fit(data), None)
        )
    if not choosing:
        return Survey(data, emphasis=emphasis)
    if fixed[1] is None and options.output in (None, "linear"):
        floor = floors(data.y[order], data.with_own_ranges().outputs, pilot.targets)
        data = replace(data, outputs=replace(data.outputs, floor=floor))
    chosen = [pilot.inputs.unscaled(len(data.inputs)), pilot.targets.unscaled(len(data.outputs))]
    return Survey(data, pilot, chosen, emphasis)


def _named_transforms(data: Dataset, options: Options) -> list[Encoding]:
    if not (model := options.model):
        return named_transforms(data, options)
    inputs, targets = model.committee[0].encoding, model.target_encoding
    return [inputs.unscaled(len(data.inputs)), targets.unscaled(len(data.outputs))]


def _preferred_rows(data: Dataset, seed: int) -> Array:
    """In a random order. Copies of a row would look like a curve without noise, so one will do."""
    counted = data.weight > 0
    preferred = counted & complete_rows(data)
    rows = np.flatnonzero(preferred if preferred.any() else counted)
    order = generator(seed, Purpose.pilot).permutation(rows)[:MAX_ORDERED_ROWS]
    return order[np.sort(np.unique(data.take(order).fingerprints(), return_index=True)[1])]
