"""What a model knew of its earlier rows, when it goes on training on others."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bpfast.data.encoding import Encoding
from bpfast.model.bands import Uncertainty
from bpfast.model.calibration import domain_of
from bpfast.model.deferred import resolved
from bpfast.model.domain import Domain
from bpfast.model.model import Model
from bpfast.model.predictions import MAX_SAMPLED_CELLS, Predictions, sample_of
from bpfast.model.uncertainty import Posterior, normal_half_width
from bpfast.training.job import Job
from bpfast.utils.arrays import Array
from bpfast.utils.random import Purpose, generator

# Pseudo-rows are several for each earlier row, so that a net cannot bend unseen between them.
PSEUDO_ROWS_PER_ROW, MIN_PSEUDO_ROWS, MAX_PSEUDO_ROWS = 3, 250, 2500
LEVEL = 0.9  # at which the earlier intervals are held against the new errors


class Rehearsal(NamedTuple):
    """The earlier rows are gone, so pseudo-rows from the model's domain stand in for them (Robins,
    1995). A new row takes the place of an earlier one near it, so a whole new table leaves none."""

    old: Model
    counts: Array  # of the earlier rows that remain, by component of the domain
    seed: int

    @classmethod
    def of(cls, job: Job) -> Rehearsal:
        old, fitted = job.options.init, job.data.fitted()
        sample = sample_of(fitted)
        new = old.known_domain.count(fitted.x[sample]) * len(fitted) / len(sample)
        earlier = old.known_domain.counts
        if old.domain is None:
            earlier = old.provenance.get("scores", {}).get("training", {}).get("rows", 0)
        # Two tables of one kind and size differ by up to two standard errors in a component. That
        # is allowed for only as the new rows come near to being such a table.
        whole = min(new.sum() / max(np.sum(earlier), 1), 1) ** 2
        counts = np.maximum(earlier - new - whole * 2 * np.sqrt(2 * new), 0)
        return cls(old, counts, job.options.seed)

    def pseudo_rows(self) -> Array:
        """Their inputs, in random order."""
        inputs = self.old.inputs
        if not self.counts.any():
            return np.empty((0, len(inputs)))
        most = max(min(MAX_PSEUDO_ROWS, MAX_SAMPLED_CELLS // len(inputs)), MIN_PSEUDO_ROWS)
        size = int(np.clip(PSEUDO_ROWS_PER_ROW * self.counts.sum(), MIN_PSEUDO_ROWS, most))
        random = generator(self.seed, Purpose.rehearsal)
        return self.old.known_domain.draw(inputs, self.counts, size, random)

    def domain(self, model: Model, x: Array, each: float) -> Domain:
        """Of the remaining rows and the new ones. A row of ``x`` stands for ``each`` of those."""
        if not self.counts.any():
            return domain_of(model, model.inputs.without_ranges(), x, each)
        old = self.old.known_domain
        same_gaps = (model.inputs.gaps == self.old.inputs.gaps).all()
        if old.mixture and same_gaps and (old.novelty(x) <= 1).all():
            counts = np.maximum(old.counts, self.counts + old.count(x) * each)
            return self._with_rules(replace(old, counts=counts), x)
        pseudo, earlier = self.pseudo_rows(), self.counts.sum()
        pseudo = pseudo[old.novelty(pseudo) <= 1]
        both = np.vstack([pseudo, x])
        weights = np.repeat([earlier / max(len(pseudo), 1), each], [len(pseudo), len(x)])
        return self._with_rules(domain_of(model, model.inputs, both, weights), x)

    def _with_rules(self, domain: Domain, x: Array) -> Domain:
        """Pseudo-rows are neither whole nor tied, so the earlier rules stay where the new rows
        keep them. Nor do they show the room between the real rows."""
        old = self.old.known_domain
        whole = old.whole[~(x[:, old.whole] % 1 > 0).any(axis=0)]
        return replace(
            domain, whole=whole, ties=old.ties.kept_by(x), coverage=None, clumping=old.clumping
        )

    def uncertainty(self, model: Model, trained: Predictions) -> Uncertainty:
        """The earlier intervals, widened if even the errors on the new rows themselves are larger
        than they allow. Those errors cannot show that narrower ones would do."""
        assert self.old.uncertainty is not None
        source, data, targets = resolved(self.old.uncertainty), trained.data, model.target_encoding
        if isinstance(source, Posterior):  # its net has to take any new gaps
            own = source.member.encoding
            filled = own.with_gaps(data.x, model.inputs).features[: len(own)]
            source = replace(source, member=source.member._replace(encoding=Encoding(filled)))
        mean = targets.encode(trained.outputs)
        expected = source.half_width(LEVEL, data.x, mean, self.old.known_domain, noisy=True)
        squares = ((mean - targets.encode(data.y)) / expected * normal_half_width(LEVEL)) ** 2
        known, earlier = np.isfinite(squares), self.counts.sum()
        total, count = squares.sum(axis=0, where=known), known.sum(axis=0)
        variance = (earlier + total) / np.maximum(earlier + count, 1)
        return source.widened(np.sqrt(np.maximum(variance, 1)))
