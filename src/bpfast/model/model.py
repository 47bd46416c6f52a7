"""The trained model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bpfast.data.arrays import X_TABLE, as_numbers, row_labels
from bpfast.data.categories import Category
from bpfast.data.columns import Columns
from bpfast.data.dataset import read_dataset
from bpfast.data.encoding import Encoding
from bpfast.kernels import BACKENDS, load_kernel
from bpfast.kernels.contract import Predictor
from bpfast.model.bands import Uncertainty
from bpfast.model.deferred import Deferred, resolved
from bpfast.model.domain import Domain
from bpfast.model.layers import net_from_layers, scaled_member
from bpfast.model.member import Member, as_committee, distinct_encodings, output_shares
from bpfast.model.overflow import require_finite
from bpfast.model.parameters import ParameterLayout
from bpfast.model.parts import in_parts
from bpfast.model.prediction import fill_rows
from bpfast.utils.arrays import Array
from bpfast.utils.checks import one_of, real_number, word_or_range
from bpfast.utils.errors import InputError, Option
from bpfast.utils.limits import MAX_ROWS, require_room
from bpfast.utils.text import counted

if TYPE_CHECKING:
    from bpfast.utils.files import FilePath

FLOAT64 = np.dtype(np.float64)
IN_PARTS = "pass the rows in parts"


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A committee of nets, whose scaled outputs are averaged.

    Get one from ``train_restarts``, ``load`` or ``Model.from_layers``. Its methods take many rows
    or one, in original units. A DataFrame's columns are matched by name if the model was trained
    on named columns. A text column is one input for each of its levels.

    Attributes
    ----------
    inputs, outputs : Columns
        Their ``names``, their training ranges ``low`` and ``high``, and which of them had ``gaps``.
    provenance : dict
        The options and the scores of the fit.

    Examples
    --------
    >>> import bpfast
    >>> X, y = bpfast.datasets.steel()
    >>> model = bpfast.train_restarts(X, y, n_starts=4, method="lm").model
    >>> model.predict(X[:3]).shape
    (3,)
    """

    committee: tuple[Member, ...]
    inputs: Columns
    outputs: Columns
    target_encoding: Encoding
    uncertainty: Uncertainty | Deferred[Uncertainty] | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict)
    domain: Domain | Deferred[Domain] | None = None

    def __post_init__(self) -> None:
        self.__dict__.update(_predictors={}, _members=[])

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_predictors": {}, "_members": []}

    @classmethod
    def from_layers(
        cls,
        layers: Sequence[tuple[Any, Any]],
        activation: str = "logistic",
        *,
        output: str = "linear",
        direct_links: Any = None,
        scale: Any = "auto",
        scale_from: tuple[Any, Any] | None = None,
    ) -> Model:
        """Make a model of one net whose weights are known.

        Parameters
        ----------
        layers : list of (W, b)
            Each ``W`` has the shape (units, inputs).
        activation, output : str
            The activations of the hidden layers and of the last layer.
        direct_links : array of shape (outputs, inputs), optional
            Weights from the inputs straight to the last layer.
        scale : "auto", "standard", "mapstd", (low, high) or None
            The rule of the scaling, as in ``train_restarts``. MATLAB's ``"mapstd"`` is
            ``"standard"`` with a variance that is divided by one less than the number of rows.
        scale_from : (X, Y), optional
            The rows that the scaling was learnt from, if the net works on scaled values. As in
            MATLAB, a constant input is not scaled, and the layers may leave constant columns out.

        Returns
        -------
        Model

        Examples
        --------
        >>> import bpfast
        >>> line = bpfast.Model.from_layers([([[2.0]], [1.0])])
        >>> line.predict([0.0, 1.0]).tolist()
        [1.0, 3.0]
        """
        net = net_from_layers(layers, activation, output, direct_links)
        scale = word_or_range(Option("scale"), scale, ("auto", "standard", "mapstd", None))
        n, m, classify = net.shape.sizes[0], net.shape.sizes[-1], output == "softmax"
        if scale_from is None:
            if scale not in ("auto", None):
                raise InputError(
                    Option("scale"), " needs scale_from=(X, Y), the rows to learn it from"
                )
            outputs = Columns.blank(m, classes=np.arange(m) if classify else None, flat=m == 1)
            member = Member.whole(net, Encoding.identity(n))
            return cls((member,), Columns.blank(n), outputs, Encoding.identity(m))
        if not isinstance(scale_from, tuple | list) or len(scale_from) != 2:
            raise InputError(Option("scale_from"), " must be a pair (X, Y)")
        subjects = "scale_from's X", "scale_from's Y"
        data = read_dataset(*scale_from, classify=classify, subjects=subjects)
        data = data.with_ranges()
        member, targets = scaled_member(net, data, scale)
        no_gaps = np.zeros(len(data.inputs), bool)  # the layers have no place for flags
        return cls((member,), replace(data.inputs, gaps=no_gaps), data.outputs, targets)

    @property
    def classes(self) -> Array | None:
        """A classifier's labels, in the order of its probabilities; otherwise None."""
        return self.outputs.classes

    @property
    def categories(self) -> tuple[Category, ...]:
        """The ``name`` and ``levels`` of each text column."""
        return self.inputs.categories

    @property
    def members(self) -> list[Model]:
        """Each net as a model of its own, of the outputs that it serves."""
        if len(self.committee) == 1:
            return [self]
        if not (kept := self.__dict__["_members"]):  # each holds a predictor that is slow to make
            kept[:] = map(self.of_member, self.committee)
        return list(kept)

    def of_member(self, member: Member) -> Model:
        """:meta private:"""
        outputs, targets = self.outputs, self.target_encoding
        if len(member.outputs) < len(outputs):
            outputs, targets = outputs.take(member.outputs), targets.take(member.outputs)
        committee = (Member.whole(member.net, member.encoding),)
        return Model(committee, self.inputs, outputs, targets, domain=self.domain)

    @cached_property
    def known_domain(self) -> Domain:
        """The ranges, if no more is known.

        :meta private:
        """
        return resolved(self.domain) if self.domain else Domain.of_ranges(self.inputs)

    @property
    def layers(self) -> list[tuple[Array, Array]]:
        """A single net's ``[(W, b), ...]``, as copies. They act on scaled values, and omit the
        ``direct_links``. A net of the default method may see bins or transforms of the inputs, so
        name a ``method`` for plain layers."""
        shape, weights = self._only_member.net
        return [(m[:, :-1].copy(), m[:, -1].copy()) for m in shape.matrices(weights)]

    @property
    def direct_links(self) -> Array | None:
        """A single net's weights from its inputs straight to its last layer, if it has any."""
        shape, weights = self._only_member.net
        return shape.direct_links(weights).copy() if shape.direct else None

    @property
    def _only_member(self) -> Member:
        if len(self.committee) > 1:
            raise InputError(
                f"this model averages {len(self.committee)} nets: ask one of model.members"
            )
        return self.committee[0]

    @property
    def parameters(self) -> Array:
        """The weights and the scaling as one array, which exported C and Fortran can take in
        place of their own."""
        return ParameterLayout(self.committee, self.target_encoding, self.outputs.floor).values

    @cached_property
    def n_weights(self) -> int:
        """The number of weights and biases in all nets together."""
        return sum(member.net.shape.weights for member in self.committee)

    @in_parts
    def predict(self, X: Any, *, backend: str = "auto", n_jobs: int | None = None) -> Array:
        """Predict the targets in original units, or the likeliest class labels.

        Parameters
        ----------
        X : array or DataFrame
            Many rows, or one. A column may have gaps only if it had some in training.
        backend : {"auto", "cpp", "numba", "numpy"}
            The kernel to run.
        n_jobs : int, optional
            The number of threads for a long table, as in ``train_restarts``.

        Returns
        -------
        array
            With a row for each row of ``X``, shaped like the ``Y`` of training.

        Examples
        --------
        >>> import bpfast
        >>> model = bpfast.Model.from_layers([([[1.0, -1.0]], [0.5])])
        >>> float(model.predict([3.0, 1.0]))
        2.5
        """
        x, lone = self._rows(X)
        mean, classes = self.transformed_mean(x, backend, n_jobs), self.outputs.classes
        if classes is None:
            return self._shaped(self.in_original_units(mean), lone)
        return classes[self._shaped(mean, lone).argmax(axis=-1)]

    @in_parts
    def predict_proba(self, X: Any, *, backend: str = "auto", n_jobs: int | None = None) -> Array:
        """Predict the probability of each class.

        Parameters
        ----------
        X, backend, n_jobs
            As in ``predict``.

        Returns
        -------
        array of shape (rows, classes)
            In the order of ``classes``.

        Examples
        --------
        >>> import bpfast
        >>> model = bpfast.Model.from_layers([([[1.0], [-1.0]], [0, 0])], output="softmax")
        >>> model.predict_proba([0.0]).tolist()
        [[0.5, 0.5]]
        """
        if self.classes is None:
            raise InputError(
                "only a model trained with ",
                Option("output", "softmax"),
                " has class probabilities",
            )
        x, lone = self._rows(X)
        return self._shaped(self.transformed_mean(x, backend, n_jobs), lone)

    @in_parts
    def predict_interval(
        self, X: Any, level: float = 0.9, kind: str = "observation"
    ) -> tuple[Array, Array]:
        """Give bounds that are meant to hold a new observation, or the true curve.

        They follow the noise from place to place, and widen away from the training rows.

        Parameters
        ----------
        X : array or DataFrame
            As in ``predict``.
        level : float
            The chance that it lies between the bounds.
        kind : {"observation", "curve"}
            A curve's bounds leave out the noise: they are for the mean of many observations.

        Returns
        -------
        low, high : array
            Each is shaped like the result of ``predict``.

        Examples
        --------
        >>> import bpfast
        >>> X, y = bpfast.datasets.steel()
        >>> model = bpfast.train_restarts(X, y, n_starts=20).model
        >>> low, high = model.predict_interval(X, level=0.95)
        >>> bool((low < model.predict(X)).all())
        True
        """
        level = real_number(Option("level"), level, zero=False, below=1)
        noisy = one_of(Option("kind"), kind, ("observation", "curve")) == "observation"
        if self.classes is not None:
            raise InputError("a classifier has no intervals: use its probabilities")
        if self.uncertainty is None:
            raise InputError(
                "this model has no out-of-sample errors of every target to build intervals from: "
                "use the fit's whole model rather than one of its members, and with a named "
                "method other than Bayesian 'lm', train with ",
                Option("validation", 0.2),
            )
        x, lone = self._rows(X)
        mean = self.transformed_mean(x)
        source, targets = resolved(self.uncertainty), self.target_encoding
        with np.errstate(all="ignore"):
            scaled = (mean - targets.offset) / targets.scale
            half = source.half_width(level, x, scaled, self.known_domain, noisy) * targets.scale
            ends = mean - half, mean + half
        for end in ends:
            require_finite(end, "interval", x, self.inputs)
        low, high = map(self._floored, ends)
        if at := list(self.outputs.fractions):
            totals = self.outputs.totals(self._floored(mean))
            low, high = low / totals, high / totals
            high[:, at] = np.minimum(high[:, at], 1)
        return self._shaped(low, lone), self._shaped(high, lone)

    def jacobian(self, X: Any, *, backend: str = "auto", n_jobs: int | None = None) -> Array:
        """Give the derivatives of the targets, or of the class probabilities, by the inputs.

        Parameters
        ----------
        X, backend, n_jobs
            As in ``predict``.

        Returns
        -------
        array of shape (rows, outputs, inputs)
            In original units, and zero for a gap. A lone row gives (outputs, inputs).

        Examples
        --------
        >>> import bpfast
        >>> model = bpfast.Model.from_layers([([[1.0, -1.0]], [0.5])])
        >>> model.jacobian([3.0, 1.0]).tolist()
        [[1.0, -1.0]]
        """
        x, lone = self._rows(X)
        shape, targets = (len(x), len(self.outputs), len(self.inputs)), self.target_encoding
        if not lone:
            require_room("the Jacobian", shape, IN_PARTS)
        dy_dx = np.empty(shape)
        mean = self.transformed_mean(x, backend, n_jobs, dy_dx)
        if targets.has_transforms:
            with np.errstate(all="ignore"):
                dy_dx *= targets.stretch(targets.untransformed(mean))[:, :, None]
        if self.outputs.floor is not None:
            dy_dx[targets.untransformed(mean) < self.outputs.floor] = 0
        if self.outputs.fractions:
            self.outputs.divide_slopes(self._floored(mean), dy_dx)
        require_finite(dy_dx, "Jacobian", x, self.inputs)
        return dy_dx[0] if lone else dy_dx

    @in_parts
    def spread(self, X: Any) -> Array:
        """Give the standard deviation of the members' predictions, which is zero for one net.

        Parameters
        ----------
        X : array or DataFrame
            As in ``predict``.

        Returns
        -------
        array
            Shaped like the result of ``predict``, or of ``predict_proba`` for a classifier.

        Examples
        --------
        >>> import bpfast
        >>> X, y = bpfast.datasets.steel()
        >>> model = bpfast.train_restarts(X, y, n_starts=4, method="lm", committee=4).model
        >>> model.spread(X).shape
        (30,)
        """
        x, lone = self._rows(X)
        mean = self.target_encoding.untransformed(self.transformed_mean(x))
        unit = np.where(mean == 0, self.target_encoding.scale, abs(mean))  # no square overflows
        first, second = np.zeros((2, *mean.shape))  # moments about the model's own prediction
        shares = output_shares(self.committee, len(self.outputs))
        with np.errstate(all="ignore"):
            for member, own in zip(self.members, shares, strict=True):
                at = slice(None) if own.all() else np.flatnonzero(own)
                predicted = member.target_encoding.untransformed(member.transformed_mean(x))
                gap = (predicted - mean[:, at]) / unit[:, at]
                first[:, at] += own[at] * gap
                second[:, at] += own[at] * gap**2
            spread = np.sqrt(np.maximum(second - first**2, 0)) * unit
        require_finite(spread, "spread", x, self.inputs)
        return self._shaped(spread, lone)

    def outside(self, X: Any) -> Array:
        """Tell which values lie outside the range of the training rows.

        Parameters
        ----------
        X : array or DataFrame
            As in ``predict``.

        Returns
        -------
        array of bool, of shape (rows, inputs)

        Examples
        --------
        >>> import bpfast
        >>> model = bpfast.train_restarts([1.0, 2.0, 3.0], [2.0, 4.0, 6.0], n_starts=2).model
        >>> model.outside([2.5, 9.0]).tolist()
        [[False], [True]]
        """
        x, lone = self._checked_rows(X)
        mask = (x < self.inputs.low) | (x > self.inputs.high)
        return mask[0] if lone else mask

    @in_parts
    def novelty(self, X: Any) -> Array:
        """Tell how unlike the training rows each row is, in its values or in their combination.

        Parameters
        ----------
        X : array or DataFrame
            As in ``predict``.

        Returns
        -------
        array of shape (rows,)
            At most 1 for rows like the training rows. Above that, a prediction is an extrapolation.

        Examples
        --------
        >>> import numpy as np
        >>> import bpfast
        >>> angle = np.linspace(0, 6.28, 200)
        >>> ring = np.column_stack([np.cos(angle), np.sin(angle)])
        >>> model = bpfast.train_restarts(ring, ring[:, 0] ** 2, n_starts=2).model
        >>> (model.novelty([[0.0, 1.0], [0.0, 0.0]]) > 1).tolist()
        [False, True]
        """
        x, lone = self._checked_rows(X)
        novelty = self.known_domain.novelty(x)
        return novelty[0] if lone else novelty

    def save(self, path: FilePath) -> None:
        """Write a JSON file, from which ``bpfast.load`` restores this model exactly.

        Parameters
        ----------
        path : str or Path
            If writing fails, a file of this name stays as it was.

        Examples
        --------
        >>> import bpfast
        >>> bpfast.Model.from_layers([([[2.0]], [1.0])]).save("line.json")
        """
        from bpfast.model.file import save

        save(self, path)

    def export(self, path: FilePath, *, dtype: Any = None, force: bool = False) -> None:
        """Write the model, with its scaling, for a program that does without Python.

        Parameters
        ----------
        path : str or Path
            The suffix chooses the form: ``.h`` (C and C++), ``.f90`` (Fortran), ``.m`` (MATLAB and
            Octave), ``.onnx``, ``.xlsx`` (a calculator of live formulas) or ``.fmu`` (FMI 2, or
            FMI 3 if the name ends in ``fmi3.fmu``). The rest of the name begins the names of the
            routines.
        dtype : {"float64", "float32"}, optional
            The precision of C, Fortran and ONNX, which is float64 by default. The loss in float32
            is measured and written into the file, and a large one gives a warning.
        force : bool
            Whether to replace a file that bpfast did not write. An earlier export is always
            replaced.

        Examples
        --------
        >>> import bpfast
        >>> bpfast.Model.from_layers([([[2.0]], [1.0])]).export("line.f90")
        """
        from bpfast.export import export

        export(self, path, dtype, force)

    def as_numba(self, *, jacobian: bool = False) -> Any:
        """Compile a function of one row, which ``@njit`` and ``prange`` code can call.

        Parameters
        ----------
        jacobian : bool
            Whether it also fills ``dy_dx[output, input]``.

        Returns
        -------
        function
            ``f(x, y)``, or ``f(x, y, dy_dx)``. A classifier's ``y`` holds its probabilities.

        Examples
        --------
        >>> import numpy as np
        >>> import bpfast
        >>> f = bpfast.Model.from_layers([([[2.0]], [1.0])]).as_numba()
        >>> y = np.empty(1)
        >>> f(np.array([3.0]), y)
        >>> y.tolist()
        [7.0]
        """
        from bpfast.export.numba_function import as_numba

        return as_numba(self, jacobian)

    def as_casadi(self) -> Any:
        """Give the model as a CasADi expression, which its solvers can differentiate.

        Returns
        -------
        casadi.Function
            From a vector of the inputs to one of the targets, or of the class probabilities. It
            takes numbers, and ``MX`` or ``SX`` symbols.

        Examples
        --------
        >>> import bpfast
        >>> f = bpfast.Model.from_layers([([[2.0]], [1.0])]).as_casadi()
        >>> float(f(3.0))
        7.0
        """
        from bpfast.export.casadi_function import as_casadi

        return as_casadi(self)

    def __repr__(self) -> str:
        return f"<bpfast.Model: {self.describe()}>"

    def describe(self) -> str:
        """:meta private:"""
        kinds = Counter(member.describe() for member in self.committee)
        if len(self.committee) == 1:
            return f"one net, {next(iter(kinds))}, {self.n_weights:,} weights"
        listed = ", ".join(f"{count} x {kind}" for kind, count in kinds.items())
        return f"the mean of {len(self.committee)} nets ({listed}), {self.n_weights:,} weights"

    def describe_cost(self) -> str:
        """:meta private:"""
        units = sum(sum(member.net.shape.sizes[1:-1]) for member in self.committee)
        encodings = *distinct_encodings(self.committee)[0][:1], self.target_encoding
        transforms = sum(bool(kind) for each in encodings for kind in each.transforms)
        return (
            f"one call costs {counted(self.n_weights, 'multiply-add')} and "
            + counted(units, "activation")
            + f", with {counted(transforms, 'transform')}" * bool(transforms)
        )

    def _checked_rows(self, X: Any) -> tuple[Array, bool]:
        x, lone = self.inputs.read(X, X_TABLE, single=True)
        self.inputs.require_known_gaps(x, X_TABLE, None if lone else row_labels(X))
        return x, lone

    def _rows(self, X: Any) -> tuple[Array, bool]:
        """A plain array's values are left for the kernel to check."""
        if type(X) is np.ndarray and X.dtype is FLOAT64 and not self.inputs.codes:
            shape, row = X.shape, self.inputs.low.shape
            if shape[1:] == row and X.size <= MAX_ROWS:
                return X, False
            if shape == row != (1,):
                return X[None], True
        return self._checked_rows(X)

    def transformed_mean(
        self, x: Array, backend: str = "auto", n_jobs: int | None = None, dy_dx: Array | None = None
    ) -> Array:
        """The prediction, before the targets' transforms are undone.

        :meta private:
        """
        rows, outputs = shape = len(x), self.outputs.low.size
        if rows * outputs > MAX_ROWS:  # as in _rows, a short call is spared the full check
            require_room("the prediction", shape, IN_PARTS)
        y = np.empty(shape)
        cost = self.n_weights if dy_dx is None else self.n_weights * (1 + outputs)
        if not fill_rows(self._predictor(backend), x, y, dy_dx, cost, n_jobs):
            self._require_only_gaps(x, y)
        return y

    @np.errstate(all="ignore")
    def _require_only_gaps(self, x: Array, y: Array) -> None:
        """The kernel met a value that is not finite. Unless that was a gap, this names it."""
        self.inputs.require_known_gaps(as_numbers(x, X_TABLE, gaps=True, single=True), X_TABLE)
        encodings = distinct_encodings(self.committee)[0]
        for encoding in encodings:
            encoding.require_domain(x, X_TABLE, self.inputs.names)
        require_finite(y, "prediction", x, self.inputs)
        ends = np.array([np.fmin.reduce(x), np.fmax.reduce(x)])  # every feature is monotone
        for encoding in encodings:
            if not np.isfinite(encoding.encode(ends)).all():
                require_finite(encoding.encode(x), "scaled input", x, self.inputs)

    def _predictor(self, backend: str) -> Predictor:
        predictors = self.__dict__["_predictors"]
        if backend not in predictors:
            kernel = load_kernel(one_of(Option("backend"), backend, BACKENDS))
            committee = as_committee(self.committee, len(self.inputs), self.target_encoding)
            predictors[backend] = kernel.predictor(committee)
        return predictors[backend]

    def _floored(self, mean: Array) -> Array:
        return self.outputs.floored(self.target_encoding.untransformed(mean))

    def in_original_units(self, mean: Array) -> Array:
        """From ``transformed_mean``.

        :meta private:
        """
        values = self._floored(mean)
        return values / self.outputs.totals(values) if self.outputs.fractions else values

    def _shaped(self, values: Array, lone: bool) -> Array:
        if self.outputs.flat:
            return values[0, 0] if lone else values[:, 0]
        return values[0] if lone else values
