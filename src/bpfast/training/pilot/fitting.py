"""Which process to fit to a target, and from which starts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bpfast.training.pilot.process import Process, Sample
from bpfast.utils.arrays import Array

Stop = Callable[[], bool]

STEPS = 24  # of Rprop: the evidence is then within a nat or so, unless there is no noise
CHEAP_CELLS = 130_000  # rows x rows x inputs, up to which the smooth kernel takes about 2 ms a step
CHEAP_ROWS = 50  # a step is then all overhead, and the first start most often wrong
MAX_SMOOTH_INPUTS = 12  # it costs a pass for each; more rarely matter in a curved way at once
QUIET = 0.05  # the share of a target's variance that is left out, under which detail pays


def unexplained(process: Process, rows: Sample) -> float:
    """The leave-one-out error as a share of the target's variance."""
    residuals = process.left_out(rows)[0]
    return float(rows.weight @ residuals**2 / max(rows.weight @ rows.y**2, 1e-300))


def _is_cheap(rows: Sample) -> bool:
    """For the smooth kernel."""
    count, inputs = rows.x.shape
    return count**2 * inputs <= CHEAP_CELLS and inputs <= MAX_SMOOTH_INPUTS


def quick_process(rows: Sample, stop: Stop = bool, persistent: bool = True) -> Process:
    """Unless it is ``persistent`` or cheap, from one start only."""
    count, inputs = rows.x.shape
    first = Process.first(inputs, _is_cheap(rows)).fitted(rows, STEPS, stop)
    return with_detail(first, rows, stop) if persistent or count <= CHEAP_ROWS else first


def with_detail(best: Process, rows: Sample, stop: Stop) -> Process:
    """From a broad start, fine detail looks like noise. So while the evidence is weak, this starts
    again from less noise and ever finer detail, down to the spacing of the rows."""
    (count, inputs), detail = rows.x.shape, 1.0 if best.mixing is not None else 2.0
    while detail < 1.5 * count ** (1 / inputs) and best.evidence < count / 2 and not stop():
        other = Process.first(inputs, best.mixing is not None, detail, noise=1e-5 * detail**2)
        best = max(best, other.fitted(rows, STEPS, stop), key=lambda process: process.evidence)
        detail *= 4
    return best


def thorough_process(rows: Sample, start: Process, restarts: int = 0, stop: Stop = bool) -> Process:
    """From a quick one, which may have seen fewer rows. Where there is little noise, both kernels
    are tried, the smooth one on the inputs that matter most."""
    if unexplained(start, rows) > QUIET and not _is_cheap(rows):
        return start
    relevance = start.frequencies / max(start.frequencies.max(), 1e-300)
    kept = np.argsort(-relevance, kind="stable")[:MAX_SMOOTH_INPUTS]
    frequencies = np.zeros(len(relevance))
    # Matérn's long length scales stand in for smoothness, which this kernel has of itself.
    frequencies[kept] = np.maximum(start.frequencies[kept], 0.1)
    smooth = Process(frequencies, np.full(len(relevance), 0.5), noise=max(start.noise, 1e-6))
    rough = Process(np.maximum(start.frequencies, 0.05), noise=max(start.noise, 1e-6))
    starts = [start, smooth if start.mixing is None else rough]
    random = np.random.default_rng(len(rows.y))
    for _ in range(restarts):
        scatter = np.exp(random.normal(0, 0.7, len(relevance)))
        starts.append(replace(smooth, frequencies=frequencies * scatter, noise=1e-4))
    fits = (each.fitted(rows, STEPS + 12 * (each.mixing is not None), stop) for each in starts)
    return max(fits, key=lambda process: process.evidence)


def process_with_slopes(rows: Sample, start: Process, sizes: Array, stop: Stop) -> Process:
    """From one of the values alone, and from the ``sizes`` of the slopes: on few rows the values
    can miss an input altogether."""
    mixing, noise = np.full(len(sizes), 0.5), max(start.noise / 100, 1e-6)
    guesses = [np.sqrt(sizes) / 2, np.maximum(start.frequencies, 0.1) * (sizes > 0)]
    starts = [Process(each, mixing, noise=noise, slope_noise=noise) for each in guesses]
    brief = [each.fitted(rows, STEPS // 4, stop) for each in starts]
    return max(brief, key=lambda process: process.evidence).fitted(rows, STEPS + 6, stop)
