"""Simulated plants, each a function from inputs ``[step, input]`` to noise-free outputs."""

import numpy as np


def _run(step, u, states):
    x, outputs = np.zeros(states), []
    for t in range(len(u)):
        x, y = step(x, u, t)
        outputs.append(y)
    return np.reshape(outputs, (len(u), -1))


def _past(u, t, lag):
    return u[t - lag] if t >= lag else 0 * u[0]


def resonance(x, u, t):
    y = 1.7 * x[0] - 0.85 * x[1] + 0.15 * _past(u, t, 1)[0]
    return [y, x[0]], y


def delayed_valve(x, u, t):
    y = 0.9 * x[0] + 0.1 * np.clip(1.5 * _past(u, t, 17)[0], -0.6, 0.9)
    return [y], y


def integrator(x, u, t):
    speed = 0.7 * x[0] + 0.3 * np.tanh(2 * _past(u, t, 1)[0])
    return [speed, x[1] + 0.1 * speed], x[1]


def saturating_sensor(x, u, t):
    z = 1.5 * x[0] - 0.7 * x[1] + 0.2 * _past(u, t, 1)[0]
    return [z, x[0]], np.tanh(1.5 * z)


def pendulum(x, u, t):
    angle, speed = x
    for _ in range(4):
        speed += 0.06 * (0.55 * u[t, 0] - np.sin(angle) - 0.4 * speed)
        angle += 0.06 * speed
    return [angle, speed], x[0]


def hysteresis(x, u, t):
    """A mass on a spring of Bouc and Wen."""
    place, speed, force = x
    for _ in range(10):
        speed += 0.05 * (1.5 * u[t, 0] - 0.5 * place - force - 0.3 * speed)
        force += 0.05 * (speed - 1.2 * abs(speed) * force - 0.3 * speed * abs(force))
        place += 0.05 * speed
    return [place, speed, force], x[0]


def coupled(x, u, t):
    a, b = _past(u, t, 1)[0], _past(u, t, 5)[1]
    first = 0.8 * x[0] + 0.15 * x[1] / (1 + x[0] ** 2) + 0.25 * a
    second = 0.85 * x[1] - 0.1 * x[0] + 0.2 * b * (1 + 0.5 * a)
    return [first, second], [first, 100 * second]


def rectifier(x, u, t):
    y = 0.8 * x[0] + 0.2 * _past(u, t, 4)[0] ** 2
    return [y], y


# Each has its states, inputs, steps to train on, and noise as a share of the output's deviation.
PLANTS = {
    resonance: (2, 1, 600, 0.2),
    delayed_valve: (1, 1, 1000, 0.05),
    integrator: (2, 1, 1000, 0.005),
    saturating_sensor: (2, 1, 1000, 0.03),
    pendulum: (2, 1, 1000, 0.02),
    hysteresis: (3, 1, 2000, 0.01),
    coupled: (2, 2, 1000, 0.05),
    rectifier: (1, 1, 400, 0.05),
}


def record(plant, seed, steps=None):
    """Inputs that hold random levels for random times, the measured outputs, and the true ones."""
    states, inputs, usual, noise = PLANTS[plant]
    random, steps = np.random.default_rng(seed), steps or usual
    levels = (random.uniform(-1, 1, steps) for _ in range(inputs))
    u = np.transpose([np.repeat(v, random.integers(2, 16, steps))[:steps] for v in levels])
    true = _run(plant, u, states)
    return u, true + noise * true.std(axis=0) * random.normal(size=true.shape), true
