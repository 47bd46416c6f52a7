"""Models of every kind, with rows to try them on and answers worked out without the package."""

from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from reference import Net

import bpfast
from bpfast.data.columns import Columns
from bpfast.data.encoding import Encoding
from bpfast.kernels import contract
from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import FEATURE, Shape, Transform
from bpfast.model.member import Member

FORWARD = {None: lambda v: v, "log": np.log, "asinh": np.arcsinh}
INVERSE = {None: lambda v: v, "log": np.exp, "asinh": np.sinh}


class Feature(NamedTuple):
    """``(transform(x[source] / unit) - offset) / scale``, clipped; or ``fill`` at a gap."""

    source: int
    transform: str | None
    offset: float
    scale: float
    lower: float = -np.inf
    upper: float = np.inf
    fill: float = np.nan
    unit: float = 1.0

    def __call__(self, x):
        gap = np.isnan(x[..., self.source])
        seen = (
            FORWARD[self.transform](np.where(gap, 1, x[..., self.source]) / self.unit) - self.offset
        )
        value = seen.real / self.scale  # a complex division would round otherwise
        moved = value + 1j * seen.imag / self.scale if np.iscomplexobj(x) else value
        clipped = np.where(value < self.lower, self.lower, moved)
        return np.where(gap, self.fill, np.where(value >= self.upper, self.upper, clipped))

    def undone(self, scaled):
        return INVERSE[self.transform](scaled * self.scale + self.offset) * self.unit


def scalings(random, transforms, units):
    """``units`` has the rough size of some columns' units."""
    count = len(transforms)
    scale = np.where(list(map(bool, transforms)), 0.7, 10 ** random.uniform(-4, 4, count))
    offset = scale * random.uniform(-3, 3, count)
    features = list(map(Feature, range(count), transforms, offset, scale))
    for column, size in (units or {}).items():
        features[column] = features[column]._replace(unit=size * random.uniform(1, 2))
    return features


def encoding(features):
    records = [(f.source, Transform[f.transform or "none"], *f[2:]) for f in features]
    return Encoding(np.array(records, FEATURE))


def _undone(features, scaled):
    return np.stack([feature.undone(scaled[..., feature.source]) for feature in features], -1)


class Role(NamedTuple):
    """What a net does in a model."""

    encoding: int = 0
    outputs: tuple[int, ...] | None = None  # all of them
    share: float | tuple[float, ...] = 1.0


class Specimen:
    """``members`` lists places in ``nets``, so that a net can appear twice. ``roles`` go with the
    nets. ``encode`` makes lists of features from the plain ones and the rows. The first net serves
    every output, and the first row has no gap. The outputs in ``floors`` get a floor that holds
    up a third of the rows. The ``fractions`` are among them."""

    def __init__(
        self,
        nets,
        members=None,
        x_transforms=None,
        y_transforms=None,
        seed=0,
        roles=None,
        encode=lambda plain, x: [plain],
        gaps=(),
        x_units=None,
        y_units=None,
        x_codes=(),
        y_codes=(),
        floors=(),
        fractions=(),
    ):
        random = np.random.default_rng(seed)
        drawn = [
            (net, random.normal(0, 1.5 / max(net.sizes[:-1]) ** 0.5, net.count)) for net in nets
        ]
        x_transforms = x_transforms or (None,) * nets[0].sizes[0]
        n, m = len(x_transforms), nets[0].sizes[-1]
        roles = roles or [Role()] * len(nets)
        roles = [r._replace(outputs=r.outputs or tuple(range(m))) for r in roles]
        self.members = [drawn[k] for k in members or range(len(nets))]
        self.roles = [roles[k] for k in members or range(len(nets))]
        self.classifier = nets[0].output == "softmax"
        plain = scalings(random, x_transforms, x_units)
        self.targets = scalings(random, y_transforms or (None,) * m, y_units)
        if self.classifier:
            self.targets = [Feature(k, None, 0, 1) for k in range(m)]
        self.x = _undone(plain, random.normal(0, 1, (23, n)))
        self.encodings = encode(plain, self.x)
        ranges = {"low": self.x[:18].min(axis=0), "high": self.x[:18].max(axis=0)}
        for k, column in enumerate(gaps):
            self.x[[1, 2 + k, -2 - k], column] = np.nan
        accepted = np.isnan(self.x).any(axis=0)
        self.codes, self.floor, self.fractions = x_codes, np.full(m, -np.inf), []
        for row, (column, code) in enumerate(x_codes, 7):
            if accepted[column]:
                self.x[row, column] = code
        between_rows = np.sort(self.predict(self.x), axis=0)[7:9].mean(axis=0)
        self.floor[list(floors)] = between_rows[list(floors)]
        self.fractions = list(fractions)
        classes = np.array([f"kind {k}" for k in range(m)]) if self.classifier else None
        self.model = bpfast.Model(
            tuple(
                Member(_kernel_net(*member), encoding(self.encodings[place]), outputs, share)
                for member, (place, outputs, share) in zip(self.members, self.roles, strict=True)
            ),
            replace(Columns.blank(n), **ranges, gaps=accepted, codes=x_codes),
            Columns.blank(
                m,
                classes=classes,
                codes=y_codes,
                floor=self.floor if floors else None,
                fractions=fractions,
            ),
            encoding(self.targets),
        )

    def with_nan(self, x):
        """In place of the codes."""
        x = x.copy()
        for column, code in self.codes:
            x[..., column] = np.where(x[..., column].real == code, np.nan, x[..., column])
        return x

    def features(self, member, x):
        x = self.with_nan(x)
        return np.stack([feature(x) for feature in self.encodings[self.roles[member].encoding]], -1)

    def _each(self, x):
        """The scaled outputs and their shares, both as [member, ..., output]."""
        each = np.zeros((len(self.members), *x.shape[:-1], len(self.targets)), x.dtype)
        shares = np.zeros(each.shape)
        for k, ((net, w), role) in enumerate(zip(self.members, self.roles, strict=True)):
            if self.classifier:
                logits = Net(net.sizes, net.activation, direct=net.direct)
                powers = np.exp(logits(w, self.features(k, x)))
                each[k] = powers / powers.sum(axis=-1, keepdims=True)
            else:
                each[k][..., role.outputs] = net(w, self.features(k, x))
            shares[k][..., role.outputs] = role.share
        return each, shares

    def predict(self, x):
        each, shares = self._each(x)
        y = _undone(self.targets, np.average(each, 0, shares))
        y = np.where(y.real < self.floor, self.floor, y)
        y[..., self.fractions] /= y[..., self.fractions].sum(axis=-1, keepdims=True)
        return y

    def spread(self, x):
        each, shares = self._each(x)
        each = _undone(self.targets, each)
        return np.average((each - np.average(each, 0, shares)) ** 2, 0, shares) ** 0.5

    def jacobian(self, x):
        """By the complex step: a finite difference that loses no digits."""
        steps = np.eye(x.shape[1]) * 1e-30j
        return np.stack([self.predict(x + step).imag * 1e30 for step in steps], axis=-1)

    def check_values(self, found, expected=None):
        """To 1e-12 of the targets' spread."""
        truth = self.predict(self.x)
        error = (found - (truth if expected is None else expected)) / truth.std(axis=0)
        assert abs(error).max() < 1e-12

    def check_jacobian(self, found):
        truth = self.jacobian(self.x)
        assert found.shape == truth.shape
        assert (abs(found - truth) <= 1e-12 * abs(truth).max(axis=0)).all()


def _kernel_net(net, weights):
    shape = Shape(tuple(net.sizes), Activation[net.activation], Activation[net.output], net.direct)
    return contract.Net(shape, weights.copy())


def extreme_rows(case):
    """Rows with the most awkward doubles, and which of them must give NaN."""
    sizes = [np.finfo(float).max, 1e300, 1e200, 1e155, 1e20, 1e3, 1e-300, 5e-324, 0.0]
    random, inputs = np.random.default_rng(0), case.model.inputs
    shape = 300, len(inputs)
    logs = sorted({f.source for each in case.encodings for f in each if f.transform == "log"})
    rows = random.choice(sizes, shape) * random.choice([1, -1], shape)
    rows[:250, logs] = abs(rows[:250, logs])
    rows = np.where(random.random(shape) < 0.3, case.x[0], rows)
    for column in range(len(inputs)):
        rows[-1 - column, column] = np.nan
    rows[:250:3, inputs.gaps] = np.nan
    for row, (column, code) in enumerate(case.codes):  # alone, and beside a NaN
        rows[[row, 100 + row]] = case.x[:2]
        rows[[row, 100 + row], column] = code
    seen = case.with_nan(rows)
    return rows, np.isnan(seen[:, ~inputs.gaps]).any(axis=1) | (seen[:, logs] <= 0).any(axis=1)


def _crowd():
    hidden = [(), (8,), (12,), (17,), (24,), (33,), (64,), (100,), (16, 16), (32, 5), (40, 40)]
    hidden += [(64, 64), (128, 128), (96, 64, 32), (70, 70)]
    kinds = ("tanh", "relu", "logistic")
    return [Net((14, *sizes, 2), kinds[k % 3]) for k, sizes in enumerate(hidden)]


def _ramps(feature, knots):
    """The first and the last go on for ever."""
    bounds = [(-np.inf, 1), *[(0, 1)] * (len(knots) - 3), (0, np.inf)]
    return [
        feature._replace(offset=start, scale=end - start, lower=lower, upper=upper)
        for (start, end), (lower, upper) in zip(pairwise(knots), bounds, strict=True)
    ]


def _flag(column):
    return Feature(column, None, 0, 1, -0.25, -0.25, 0.75)


def _three_encodings(plain, x):
    """Columns 1, 2 and 5 have gaps, and nothing reads columns 4 and 5."""
    a, b, c, d, *_ = plain
    b, c = b._replace(fill=0.3), c._replace(fill=-0.2)
    # Rows lie exactly on these knots, where just one ramp has a slope.
    ramps = _ramps(a, np.sort(x[1:, 0])[::3])
    log_ramps = _ramps(c, c.offset + np.array([-1, -0.3, 0.4, 1]))
    return [
        [a, b, c, d, _flag(1), _flag(2)],
        [*ramps, *log_ramps, _flag(2)],
        [d, b._replace(transform="asinh", offset=np.arcsinh(b.offset), scale=2), a],
    ]


KINDS = {
    "single": partial(Specimen, [Net((13, 12, 1), "logistic")]),
    "line": partial(Specimen, [Net((1, 1))]),
    "power law": partial(
        Specimen,
        [Net((1, 1))],
        x_transforms=("log",),
        y_transforms=("log",),
        floors=(0,),
        x_codes=((0, 2.5),),
    ),
    "mixed": partial(
        Specimen,
        [Net((5, 2)), Net((5, 7, 2)), Net((5, 3, 41, 2), "relu"), Net((5, 7, 2)), Net((5, 1, 2))],
        [0, 1, 2, 1, 3, 4],
    ),
    "transformed": partial(
        Specimen,
        [Net((4, 9, 3)), Net((4, 3)), Net((4, 6, 3), "relu")],
        x_transforms=("log", None, "asinh", "log"),
        y_transforms=("asinh", "log", None),
    ),
    "bounded": partial(
        Specimen, [Net((3, 6, 5, 9), "logistic", "logistic"), Net((3, 4, 9), "tanh", "tanh")]
    ),
    "classifier": partial(
        Specimen, [Net((6, 3), output="softmax"), Net((6, 10, 8, 3), "relu", "softmax")], [0, 1, 1]
    ),
    "encoded": partial(
        Specimen,
        [
            Net((6, 7, 3), direct=True),
            Net((11, 5, 2), "softplus"),
            Net((3, 1)),
            Net((11, 6, 4, 3), "sin", direct=True),
            Net((6, 2, 2), "linear"),
        ],
        [0, 1, 2, 3, 4, 1],
        x_transforms=(None, None, "log", "asinh", None, None),
        y_transforms=(None, "log", "asinh"),
        roles=[
            Role(0),
            Role(1, (0, 2), 2.0),
            Role(2, (1,), 0.5),
            Role(1, share=(3.0, 0.25, 1.5)),
            Role(0, (1, 2)),
        ],
        encode=_three_encodings,
        gaps=(1, 2, 5),
        x_units={2: 1e12, 3: 1e-9},
        y_units={1: 1e12, 2: 1e-3},
        x_codes=((2, -9999.0), (1, -9999.0), (2, 0.0), (4, 999.25), (5, 1e300)),
        y_codes=((1, -1.0), (0, 777.0)),
        floors=(0, 1),
    ),
    "all gaps": partial(
        Specimen,
        [Net((4, 5, 4), "softplus", "softmax", True), Net((4, 16, 4), "sin", "softmax")],
        x_transforms=(None, None),
        roles=[Role(), Role(share=0.25)],
        encode=lambda plain, x: [[*(f._replace(fill=0.1) for f in plain), _flag(0), _flag(1)]],
        gaps=(0, 1),
    ),
    "all transformed": partial(  # adjacent columns, which a compiler could vectorise
        Specimen,
        [Net((16, 3, 16)), Net((16, 16))],
        x_transforms=("log",) * 8 + ("asinh",) * 8,
        y_transforms=("asinh",) * 8 + ("log",) * 8,
        x_units=dict.fromkeys(range(4, 12), 1e-3) | dict.fromkeys((6, 7, 8, 9), 1e9),
        y_units=dict.fromkeys(range(4, 12), 1e-3) | dict.fromkeys((6, 7, 8, 9), 1e9),
    ),
    "crowd": partial(Specimen, _crowd(), [*range(15), 3]),
    "fractions": partial(
        Specimen,
        [Net((5, 24, 24, 4)), Net((5, 4))],
        x_transforms=("log", "log", None, "log", None),
        y_transforms=("log", "log", None, "log"),
        floors=(0, 1, 3),
        fractions=(0, 1, 3),
    ),
}
AWKWARD_NAMES = (
    "温度 °C",
    "*/ stray /*",
    "ends in \\",
    "trigraph ??/",
    "two\nlines\r\x00\u2028\u202e",
    'it\'s "quoted" & continued &',
    "%{ $name ${x} {} !$omp",
    "long " * 100,
    "温" * 100,
    "\ud800",
)


@cache
def specimen(kind):
    return KINDS[kind]()
