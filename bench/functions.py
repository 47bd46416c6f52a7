"""Test functions of the computer-experiments literature, and the boxes of their inputs.

Surjanovic and Bingham's Virtual Library of Simulation Experiments names their authors.
"""

import numpy as np
from scipy.stats import qmc


def forrester(x):
    (t,) = x.T
    return np.sin(12 * t - 4) * (6 * t - 2) ** 2


def branin(x):
    u, v = x.T
    valley = v - 6 + u * (5 / np.pi - 1.275 * u / np.pi**2)
    return valley**2 + (10 - 1.25 / np.pi) * np.cos(u) + 10


def franke(x):
    u, v = 9 * x.T
    exponents = [
        ((u - 2) ** 2 + (v - 2) ** 2) / 4,
        (u + 1) ** 2 / 49 + (v + 1) / 10,
        ((u - 7) ** 2 + (v - 3) ** 2) / 4,
        (u - 4) ** 2 + (v - 7) ** 2,
    ]
    return [0.75, 0.75, 0.5, -0.2] @ np.exp(-np.array(exponents))


def ishigami(x):
    u, v, w = x.T
    return np.sin(u) * (1 + w**4 / 10) + 7 * np.sin(v) ** 2


def otl_circuit(x):
    base1, base2, feedback, collector1, collector2, gain = x.T
    bias, share = 12 * base2 / (base1 + base2), 1 / (1 + feedback / (gain * (collector2 + 9)))
    return share * (bias + 0.74 + 0.74 * feedback / collector1) + 11.35 * (1 - share)


def piston(x):
    mass, area, first_volume, spring, pressure, ambient, filling = x.T
    energy = pressure * first_volume * ambient / filling
    load = pressure * area + 19.62 * mass - spring * first_volume / area
    stroke = (np.sqrt(load**2 + 4 * spring * energy) - load) / (2 * spring)
    return 2 * np.pi * np.sqrt(mass / (spring + energy / stroke**2))


def borehole(x):
    radius, reach, upper, upper_head, lower, lower_head, length, conductivity = x.T
    log = np.log(reach / radius)
    resistance = log * (1 + upper / lower) + 2 * length * upper / (radius**2 * conductivity)
    return 2 * np.pi * upper * (upper_head - lower_head) / resistance


def wing_weight(x):
    factors, cosine = x[:, :9].copy(), np.cos(x[:, 3] * np.pi / 180)
    factors[:, 3], factors[:, 6] = cosine, 100 * x[:, 6]
    powers = [0.758, 0.0035, 0.6, -0.9, 0.006, 0.04, -0.3, 0.49, 0.49]
    return 0.036 * np.prod(factors**powers, axis=1) + x[:, 0] * x[:, 9]


def friedman_20(x):
    wave = 10 * np.sin(np.pi * x[:, 0] * x[:, 1])
    return wave + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]


BOXES = {
    forrester: [(0, 1)],
    branin: [(-5, 10), (0, 15)],
    franke: [(0, 1)] * 2,
    ishigami: [(-np.pi, np.pi)] * 3,
    otl_circuit: [(50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)],
    piston: [
        (30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (9e4, 1.1e5), (290, 296), (340, 360),
    ],
    borehole: [
        (0.05, 0.15), (100, 5e4), (63070, 115600), (990, 1110),
        (63.1, 116), (700, 820), (1120, 1680), (9855, 12045),
    ],
    wing_weight: [
        (150, 200), (220, 300), (6, 10), (-10, 10), (16, 45),
        (0.5, 1), (0.08, 0.18), (2.5, 6), (1700, 2500), (0.025, 0.08),
    ],
    friedman_20: [(0, 1)] * 20,
}  # fmt: skip


def uniform_rows(function, rows, seed):
    low, high = np.transpose(BOXES[function])
    x = np.random.default_rng(seed).uniform(low, high, (rows, len(low)))
    return x, function(x)


def latin_hypercube(function, rows, seed):
    low, high = np.transpose(BOXES[function])
    return qmc.scale(qmc.LatinHypercube(len(low), seed=seed).random(rows), low, high)


def exact_gradients(function, x):
    """By the complex step, with the inputs on the last axis."""
    return np.stack([function(x + 1e-30j * unit).imag * 1e30 for unit in np.eye(x.shape[1])], -1)


def equilibrium(x):
    """A gas that dissociates in a diluent: the mole fractions of its molecules, of its atoms and of
    the rest, and a reaction rate."""
    temperature, pressure, ratio, diluent, enthalpy = x.T
    constant = np.exp(14.5 - (42000 + 6000 * enthalpy) / temperature) * (temperature / 2000) ** 0.3
    inert = 0.02 + diluent / ratio + ratio / 20
    root = np.sqrt(inert**2 + 4 * (1 + inert) * (1 + 4 * pressure / constant))
    split = 2 * (1 + inert) / (inert + root)
    moles = np.column_stack([1 - split, 2 * split, inert]) / (1 + split + inert)[:, None]
    arrhenius = 1e6 * np.exp(-9000 / temperature) * pressure**1.3 * ratio**0.7
    return np.column_stack([moles, arrhenius * moles[:, 1] / (1 + pressure * (1 + enthalpy) / 20)])


def equilibrium_inputs(rows, seed):
    """The pressure is even on a logarithmic scale."""
    shares = qmc.LatinHypercube(5, seed=seed).random(rows)
    x = qmc.scale(shares, [1200, 0, 0.5, 0, 0], [3000, 1, 2, 0.5, 1])
    x[:, 1] = 0.5 * 100 ** x[:, 1]
    return x
