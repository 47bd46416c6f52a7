"""What is measured of a model once its members are chosen."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from bpfast.data.dataset import Dataset
from bpfast.kernels.rows import Rows
from bpfast.model.bands import Uncertainty
from bpfast.model.calibration import bands_of, domain_of, posterior_of
from bpfast.model.deferred import Deferred
from bpfast.model.model import Model
from bpfast.model.predictions import Predictions
from bpfast.model.scores import AnyScores
from bpfast.model.uncertainty import Posterior
from bpfast.training.auto.rehearsal import Rehearsal
from bpfast.training.job import Job, Selection


def model_of(job: Job, selection: Selection) -> Model:
    data = job.data.data
    return Model(tuple(job.members(selection)), data.inputs, data.outputs, job.data.target_encoding)


def validation_of(
    model: Model, job: Job, selection: Selection, fitted: Dataset
) -> Predictions | None:
    """For the rows that were held out, or else out of fold."""
    if job.data.held is not None:
        return Predictions.of(model, job.data.held, job.options.local_jobs)
    if (outputs := selection.out_of_fold) is None:
        return None
    grouped = replace(fitted, group=selection.split.units) if selection.split else fitted
    known, targets = ~np.isnan(outputs[:, 0]), model.target_encoding
    predicted = model.in_original_units(outputs[known] * targets.scale + targets.offset)
    return Predictions(grouped.take(known), predicted)


def assess(
    model: Model, job: Job, selection: Selection, fitted: Dataset
) -> tuple[Model, dict[str, AnyScores], dict[str, Predictions]]:
    """The model with its domain, its intervals and a record of its fit; scores; rows to plot."""
    data, options, threads = job.data, job.options, job.options.local_jobs
    kinds = {"training": Predictions.of(model, fitted, threads)}
    if validation := validation_of(model, job, selection, fitted):
        kinds["validation"] = validation
    scores = {kind: rows.scores(kind) for kind, rows in kinds.items()}
    provenance = {
        "options": options.summary(),
        "scores": {
            kind: {name: np.asarray(value).tolist() for name, value in vars(figures).items()}
            for kind, figures in scores.items()
        },
    }
    plotted = {kind: rows.thinned() for kind, rows in kinds.items()}
    # Copies, since the user's arrays may have changed by the time that they are used.
    samples = {
        kind: plotted[kind] if len(plotted[kind].data) == len(rows.data) else rows.sampled()
        for kind, rows in kinds.items()
    }
    trained, held = samples["training"], samples.get("validation")

    split = selection.split or data.split
    rehearsal = Rehearsal.of(job) if options.model and options.method == "auto" else None
    if model.domain is None:
        # Without a rehearsal, the nets are free to forget all but these rows.
        inputs = model.inputs.without_ranges() if options.model else model.inputs
        parts = split.parts(trained.data.numbers) if split else None
        afresh = partial(domain_of, model, inputs, parts=parts)
        learn = partial(rehearsal.domain, model) if rehearsal else afresh
        x = trained.data.x
        model = replace(model, domain=Deferred(partial(learn, x, len(fitted) / len(x))))

    uncertainty: Uncertainty | Deferred[Uncertainty] | None = None
    if rehearsal and rehearsal.old.uncertainty and (held is None or rehearsal.counts.any()):
        uncertainty = rehearsal.uncertainty(model, trained)
    elif held and held.can_calibrate:
        independent = split is None or split.independent
        uncertainty = Deferred(
            partial(
                bands_of,
                model,
                held,
                trained,
                independent,
                selection.narrowing,
                selection.seen_share,
            )
        )
    elif held is None:
        uncertainty = _posterior(model, job, selection.committee[0], kinds["training"], trained)
    return replace(model, uncertainty=uncertainty, provenance=provenance), scores, plotted


def _posterior(
    model: Model, job: Job, best: int, whole: Predictions, sample: Predictions
) -> Deferred[Uncertainty] | None:
    """That of the best net alone, if it is Bayesian."""
    member, data = model.committee[0], job.data
    if not job.log.recipe(best).bayesian or member.outputs != data.served:
        return None
    if len(model.committee) > 1:
        model = model.members[0]
        whole = Predictions.of(model, whole.data, job.options.local_jobs)
    rows = data.seen_by(member.encoding, member.outputs).train
    errors, unpacked = (
        data.target_encoding.encode(whole.outputs) - rows.y,
        Rows(rows.matrix, rows.columns),
    )
    decay = float(job.log.records["decay"][best])
    return Deferred(
        partial(posterior_of, model, decay, unpacked, errors, sample.data),
        Posterior.size_for(member, rows),
    )
