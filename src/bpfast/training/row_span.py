"""With more inputs than rows, trains the same net on fewer inputs.

Descent, L-BFGS and Levenberg-Marquardt take the same path however the inputs' axes are turned. So
the rows can be written in a basis of their own span, X = L Q, and the net trained on L. What a
unit's weights have outside that span meets no row, and only a decay shrinks it, all in proportion.
One more input, which is always zero, carries its length.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bpfast.kernels.contract import Method, Shape, Source
from bpfast.kernels.rows import Rows
from bpfast.training.recipe import Recipe
from bpfast.utils.arrays import Array
from bpfast.utils.threads import one_blas_thread

TURNABLE = (Method.gd, Method.lbfgs, Method.lm)  # Adam and Rprop scale each weight's step alone
FACTORING_COST = 30  # in the kernel's multiply-adds, for each input and pair of rows
FIXED_COST = 2e7  # half a millisecond


class RowSpan:
    def __init__(self, shape: Shape, train: Rows, validation: Rows | None) -> None:
        self.shape, tables = shape, [train] if validation is None else [train, validation]
        with one_blas_thread():
            self._basis, upper = np.linalg.qr(np.vstack([rows.x for rows in tables], dtype=float).T)
        x = np.column_stack([upper.T, np.zeros(len(upper))])
        self.narrow = replace(shape, sizes=(x.shape[1], *shape.sizes[1:]))
        self.train = train.with_inputs(x[: len(train)])
        self.validation = validation and validation.with_inputs(x[len(train) :])

    @classmethod
    def if_faster(
        cls, recipe: Recipe, train: Rows, validation: Rows | None, starts: int
    ) -> RowSpan | None:
        if recipe.method not in TURNABLE or train.columns.source != Source.values:
            return None
        (inputs, units), rows = recipe.shape.sizes[:2], len(train) + len(validation or ())
        passes = 2 * starts * units * rows  # for each input; each way of turning the weights is one
        saved = passes * (recipe.epochs * (inputs - rows - 1) - 4 * inputs)
        worthwhile = saved > FACTORING_COST * inputs * rows**2 + FIXED_COST
        return cls(recipe.shape, train, validation) if worthwhile else None

    def reduced(self, weights: Array) -> Array:
        """The narrow net's weights for each start."""
        narrow = np.empty((len(weights), self.narrow.weights))
        for own, whole in self._readers(narrow, weights, to_narrow=True):
            own[..., :-1], outside = self._split(whole)
            own[..., -1] = np.linalg.norm(outside, axis=-1)
        return narrow

    def restored(self, narrow: Array, first: Array) -> Array:
        """The whole net's weights, for starts that began from the weights ``first``."""
        weights = first.copy()
        for own, whole in self._readers(narrow, weights, to_narrow=False):
            outside = self._split(whole)[1]
            length = np.linalg.norm(outside, axis=-1, keepdims=True)
            shrunk = outside * (own[..., -1:] / np.where(length > 0, length, 1))
            with one_blas_thread():
                whole[:] = own[..., :-1] @ self._basis.T + shrunk
        return weights.astype(narrow.dtype)

    def _split(self, weights: Array) -> tuple[Array, Array]:
        with one_blas_thread():
            within = weights @ self._basis
            return within, weights - within @ self._basis.T

    def _readers(self, narrow: Array, weights: Array, to_narrow: bool) -> list[tuple[Array, Array]]:
        """Copies the weights that the two nets share, and gives views of those on the inputs."""
        (own, *own_later), (whole, *later) = (
            self.narrow.matrices(narrow),
            self.shape.matrices(weights),
        )
        for pair in [(own[..., -1], whole[..., -1]), *zip(own_later, later, strict=True)]:
            np.copyto(*(pair if to_narrow else pair[::-1]))
        links = self.narrow.direct_links(narrow), self.shape.direct_links(weights)
        return [(own[..., :-1], whole[..., :-1]), *[links] * self.shape.direct]
