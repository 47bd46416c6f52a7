"""The page of a dynamic system."""

from __future__ import annotations

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bpfast.model.uncertainty import normal_half_width
from bpfast.report.page import Page
from bpfast.report.plots.style import BLUE, GREY, INK, ORANGE, RED, finish, literal
from bpfast.series.dynamics.system import HeldOutRun, System
from bpfast.utils.arrays import Array, divide_up

LEVEL = 0.9
MAX_SHOWN = 600  # steps of a free run, beyond which its lines run together
MAX_DOTS = 3000
RESPONSE_STEPS, MIN_RESPONSE_STEPS = 2000, 10
SETTLED = 0.02  # of a response's size, as in the usual settling time
MAX_RESPONSES = 36  # plots, which take a tenth of a second each


def system_page(system: System) -> Page:
    names, (channels, errors) = system.outputs.labels("y"), system.tables()
    page = Page(f"Dynamic system: {', '.join(names[:4])}{', …' * (len(names) > 4)}")
    page.text(f"This is {system.describe()}. One step is {system.model.describe()}.")
    page.findings(*system.notes)
    page.table(errors)
    page.table(channels)
    if system.held_out is None:
        page.text("A system's file does not keep the held-out steps, so their run is not shown.")
    else:
        _held_out(page, system, system.held_out)
    _step_responses(page, system)
    return page


def _held_out(page: Page, system: System, run: HeldOutRun) -> None:
    names, halves = system.outputs.labels("y"), normal_half_width(LEVEL) * system.rmse
    page.heading("Free run", "run")
    page.text(
        "These steps were held out, and each reads the outputs that the system itself gave. At a "
        "dotted line, the run begins again from measured outputs. The band has the size of the "
        "held-out error."
        + f" The first {MAX_SHOWN} of {len(run.step):,} steps are shown."
        * (len(run.step) > MAX_SHOWN)
    )
    runs = (partial(_free_run, run, k, name, halves[k]) for k, name in enumerate(names))
    page.plots(*runs, size="whole")
    page.heading("Residuals", "residuals")
    page.text(
        "A residual is the measured output less the free run. Slow waves point to a disturbance "
        "that was not recorded, or to a slow effect that the system lacks. A bend against the "
        "simulated value shows a range in which it is biased."
    )
    for k, name in enumerate(names):
        residuals = run.measured[:, k] - run.simulated[:, k]
        across = {_axis(run)[1]: _axis(run)[0], f"simulated {literal(name)}": run.simulated[:, k]}
        page.plots(*(partial(_residuals, x, residuals, label, name) for label, x in across.items()))


def _axis(run: HeldOutRun) -> tuple[Array, str]:
    if np.ptp(run.record) == 0:
        return run.step, "step"
    return np.arange(len(run.step)), "held-out steps of the records, end to end"


def _free_run(run: HeldOutRun, k: int, name: str, half: float, *, ax: Axes) -> None:
    (steps, axis), shown = _axis(run), slice(MAX_SHOWN)
    steps, simulated = steps[shown], run.simulated[shown, k]
    ax.plot(steps, run.measured[shown, k], ".", color=INK, markersize=2.5, label="measured")
    ax.plot(steps, simulated, color=BLUE, linewidth=1.2, label="this system")
    low, high = simulated - half, simulated + half
    ax.fill_between(steps, low, high, color=BLUE, alpha=0.2, lw=0, label=f"{LEVEL:.0%} band")
    if not np.array_equal(run.linear, run.simulated):
        ax.set_ylim(ax.get_ylim())  # the linear model may be far off
        linear = run.linear[shown, k]
        ax.plot(steps, linear, color=ORANGE, linewidth=0.8, zorder=1, label="linear model")
    for step in steps[run.restarted[shown]][1:]:
        ax.axvline(step, color=GREY, linestyle=":", linewidth=0.8)
    finish(ax, "", axis, literal(name), legend=False)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, fontsize="small", frameon=False)


def _residuals(x: Array, residuals: Array, label: str, name: str, *, ax: Axes) -> None:
    some = slice(None, None, divide_up(len(x), MAX_DOTS))
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.plot(x[some], residuals[some], ".", color=RED, markersize=2.5, rasterized=True)
    finish(ax, "", label, f"residual of {literal(name)}", legend=False)


def _step_responses(page: Page, system: System) -> None:
    responses, outputs = system.step_responses(RESPONSE_STEPS), system.outputs
    width = np.where(outputs.constant, np.inf, outputs.high - outputs.low)
    changes = np.nan_to_num(abs(responses - system.rest[: len(outputs)]) / width)
    sizes = changes.max(axis=(1, 2))  # [input, output]
    pairs = [(i, o) for o, i in np.ndindex(sizes.T.shape) if not system.inputs.constant[i]]
    largest = sorted(pairs, key=lambda pair: -sizes[pair])[:MAX_RESPONSES]
    page.heading("Step responses", "responses")
    page.text(
        "From rest, one input jumps to an end of its range, and the others stay at their means. "
        "Grey marks values that the output never had in the records."
        + f" The {MAX_RESPONSES} largest of {len(pairs)} responses are shown."
        * (len(pairs) > MAX_RESPONSES)
    )
    plots = (
        partial(_response, system, i, o, responses[i, :, : _length(changes[i, ..., o]), o])
        for i, o in pairs
        if (i, o) in largest
    )
    page.plots(*plots, size="half" if len(pairs) <= 4 else "third")


def _length(changes: Array) -> int:
    """Half as long again as both responses take to settle, or to cross the output's whole range,
    as an integrator's does. ``changes`` is ``[jump, step]``, in widths of that range."""
    moving = abs(changes - changes[:, -1:]) > SETTLED * changes.max()
    inside = np.maximum.accumulate(changes, axis=1) <= 1
    last = np.flatnonzero((moving & inside).any(axis=0)).max(initial=0)
    return max(MIN_RESPONSE_STEPS, int(1.5 * last))


def _response(system: System, i: int, o: int, responses: Array, *, ax: Axes) -> None:
    inputs, outputs, steps = system.inputs, system.outputs, np.arange(-1, responses.shape[1])
    for response, end, colour in zip(
        responses, (inputs.low[i], inputs.high[i]), (ORANGE, BLUE), strict=True
    ):
        ax.plot(steps, [system.rest[o], *response], color=colour, label=f"to {end:.3g}")
    (bottom, top), low, high = ax.set_ylim(ax.get_ylim()), outputs.low[o], outputs.high[o]
    for beyond in (min(bottom, low), low), (high, max(top, high)):
        ax.axhspan(*beyond, color=GREY, alpha=0.15, linewidth=0)
    title = f"{literal(inputs.labels('u')[i])} jumps from {system.rest[len(outputs) + i]:.3g}"
    finish(ax, title, "steps after the jump", literal(outputs.labels("y")[o]))
