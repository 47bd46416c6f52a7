"""scikit-learn's view of ``train_restarts``."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from bpfast.data.arrays import is_pandas
from bpfast.training.keywords import KEYWORDS, TableOptions
from bpfast.training.options import with_keyword_section, with_keywords
from bpfast.training.restarts import train_restarts
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Option
from bpfast.utils.limits import apparent_shape, require_room
from bpfast.utils.threads import thread_count

if TYPE_CHECKING:
    from typing_extensions import Unpack

try:
    import pandas as pd
    from joblib.parallel import get_active_backend
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        "BPRegressor and BPClassifier need scikit-learn 1.6 or later, bpfast's 'sklearn' extra"
    ) from error

T = TypeVar("T", bound=type)
GAPS: dict[str, Any] = {"ensure_all_finite": "allow-nan"}


def _with_parameters(*absent: str) -> Callable[[T], T]:
    """Gives an estimator the keywords of ``train_restarts``, as scikit-learn looks for them."""
    names = [name for name in TableOptions.__annotations__ if name not in absent]
    defaults = {name: KEYWORDS[name].default for name in names} | {"progress": False}

    def decorate(estimator: Any) -> Any:
        @with_keywords(names, progress=False)
        def __init__(
            self: Any, *, n_starts: Any = None, random_state: Any = 0, **options: Any
        ) -> None:
            inspect.signature(__init__).bind(self, **options)  # refuses a keyword that is unknown
            vars(self).update(defaults, n_starts=n_starts, random_state=random_state, **options)

        __init__.__qualname__ = f"{estimator.__name__}.__init__"
        estimator.__init__ = __init__
        estimator.__doc__ = with_keyword_section(estimator.__doc__, defaults)
        return estimator

    return decorate


class _Estimator(BaseEstimator):
    n_jobs: int | None

    if TYPE_CHECKING:  # what editors see of the one that _with_parameters makes

        def __init__(
            self,
            *,
            n_starts: int | None = None,
            random_state: Any = 0,
            **options: Unpack[TableOptions],
        ) -> None: ...

    def predict(self, X: Any) -> Array:
        """The same as ``model_.predict``, after scikit-learn's checks."""
        x = self._rows(X)
        return self.model_.predict(x, n_jobs=self._threads())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _train(self, X: Any, y: Any, **more: Any) -> None:
        options = {**self.get_params(deep=False), **more, "n_jobs": self._threads()}
        state = options.pop("random_state")
        seed = (
            state if isinstance(state, Integral) else check_random_state(state).randint(2**31 - 1)
        )
        fit = train_restarts(self._table(X, reset=True), y, seed=int(seed), **options)
        self.model_, self.scores_ = fit.model, fit.scores
        for message in fit.wild_values:  # there is no summary to name them in
            warnings.warn(str(message), stacklevel=3)

    def _table(self, X: Any, reset: bool) -> Any:
        """A DataFrame keeps its names and its text. As everywhere in scikit-learn, though, a column
        whose text is all numbers holds those numbers."""
        require_room("X", apparent_shape(X))
        if not (is_pandas(X) and X.ndim == 2):
            return validate_data(self, X, reset=reset, **GAPS)
        frame = validate_data(self, X, reset=reset, skip_check_array=True).copy(deep=False)
        known = () if reset else [category.name for category in self.model_.categories]
        for place, (name, dtype) in enumerate(frame.dtypes.items()):
            if dtype.kind in "OU" and dtype.name != "category" and str(name) not in known:
                numbers = pd.to_numeric(column := frame.iloc[:, place], errors="coerce")
                frame.isetitem(place, numbers if numbers.count() == column.count() else column)
        return frame

    def _rows(self, X: Any) -> Any:
        # On a few rows, scikit-learn's checks take twenty times as long as the prediction.
        if (
            type(X) is np.ndarray
            and X.dtype == np.float64
            and hasattr(self, "model_")
            and not hasattr(self, "feature_names_in_")
            and X.shape[1:] == (self.n_features_in_,)
            and X.size
        ):
            return X
        check_is_fitted(self)
        return self._table(X, reset=False)

    def _threads(self) -> int:
        """Left to itself, an estimator takes only its share of the cores inside a parallel search.
        joblib gives its worker processes their share in OMP_NUM_THREADS, and its threads none."""
        untold = self.n_jobs is None and "OMP_NUM_THREADS" not in os.environ
        return 1 if untold and get_active_backend()[0].nesting_level else thread_count(self.n_jobs)


@_with_parameters()
class BPRegressor(RegressorMixin, _Estimator):
    """A committee of small networks that predicts one or several numbers.

    Parameters
    ----------
    n_starts : int, default 200
        The number of random starts.
    random_state : int, RandomState or None, default 0
        The ``seed`` of ``train_restarts``, or a source to draw it from.

    Attributes
    ----------
    model_ : Model
        The model, to save, export or differentiate.
    scores_ : dict
        Its errors under "training" and, if there were such rows, "validation".

    Examples
    --------
    >>> import bpfast
    >>> X, y = bpfast.datasets.steel()
    >>> bpfast.BPRegressor(n_starts=20).fit(X, y).predict(X[:2]).shape
    (2,)
    """

    output: str | None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        sigma: Any = None,
        gradients: Any = None,
    ) -> BPRegressor:
        """Train on ``X`` and ``y``. The other arguments are those of ``train_restarts``."""
        if self.output == "softmax":
            raise InputError(Option("output", "softmax"), " is for class labels: use BPClassifier")
        targets = check_array(_given(self, y), ensure_2d=False, dtype=float, input_name="y", **GAPS)
        if is_pandas(y):  # the model keeps the names
            targets = (
                pd.Series(targets, name=y.name)
                if y.ndim == 1
                else pd.DataFrame(targets, columns=y.columns)
            )
        self._train(
            X, targets, sample_weight=sample_weight, groups=groups, sigma=sigma, gradients=gradients
        )
        return self

    def predict_interval(
        self, X: Any, level: float = 0.9, kind: str = "observation"
    ) -> tuple[Array, Array]:
        """The same as ``model_.predict_interval``, after scikit-learn's checks."""
        x = self._rows(X)
        return self.model_.predict_interval(x, level, kind)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@_with_parameters("output", "target_noise", "y_transform", "atol", "rtol", "monotone", "sum_to_one")
class BPClassifier(ClassifierMixin, _Estimator):
    """A committee of small networks that predicts a class.

    Parameters
    ----------
    n_starts : int, default 200
        The number of random starts.
    random_state : int, RandomState or None, default 0
        The ``seed`` of ``train_restarts``, or a source to draw it from.

    Attributes
    ----------
    classes_ : array
        The labels, in the order of the columns of ``predict_proba``.
    model_ : Model
        The model, to save or export.
    scores_ : dict
        Its errors under "training" and, if there were such rows, "validation".

    Examples
    --------
    >>> import bpfast
    >>> X, y = bpfast.datasets.steel()
    >>> bpfast.BPClassifier(n_starts=20).fit(X, y > 1570).classes_.tolist()
    [False, True]
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> BPClassifier:
        """Train on ``X`` and ``y``. The other arguments are those of ``train_restarts``."""
        labels = column_or_1d(_given(self, y), warn=True)
        known = labels[~pd.isna(labels)]
        check_classification_targets(
            check_array(known, ensure_2d=False, dtype=None, input_name="y")
        )
        self._train(X, labels, sample_weight=sample_weight, groups=groups, output="softmax")
        self.classes_ = self.model_.classes
        return self

    def predict_proba(self, X: Any) -> Array:
        """The same as ``model_.predict_proba``, after scikit-learn's checks."""
        x = self._rows(X)
        return self.model_.predict_proba(x, n_jobs=self._threads())

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of ``predict_proba``."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


def _given(estimator: _Estimator, y: Any) -> Any:
    """scikit-learn's checks would read or copy a target of any size."""
    require_room("y", apparent_shape(y))
    return validate_data(estimator, y=y, reset=False, skip_check_array=True)
