"""From checked records to the model that is returned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bpfast.series.dynamics.lags import (
    Delays,
    affordable_orders,
    find_delays,
    lags_of,
    reach_of,
)
from bpfast.series.dynamics.linear import free_run_fits, likely_integrators, one_step_fit
from bpfast.series.dynamics.nets import NetSearch
from bpfast.series.dynamics.records import MIN_STEPS, Records
from bpfast.series.dynamics.regressors import Regressors
from bpfast.series.dynamics.segments import (
    MAX_HORIZON,
    cut,
    hold_out,
    sample,
    steps_in,
    within_reach,
)
from bpfast.series.dynamics.selection import Judge, stepper_of
from bpfast.series.dynamics.stability import StepTest
from bpfast.series.dynamics.trials import Bench, Trial
from bpfast.training.options import Options
from bpfast.utils.errors import InputError, Option

NET_ORDERS = (2, 3, 1, 4)  # beside the linear model's; the likeliest first
COMPARED_VALUES, FINAL_VALUES = 8192, 65536  # of the outputs, that linear models are fitted to
# As ratios of held-out mean squares. What is simpler is kept unless the other is clearly better.
CLEARLY_LESS = 0.95
EXACT = 1e-16  # a scaled mean square that leaves nothing to gain
REFIT_EPOCHS, MAX_REFIT_VALUES = 15, 16384  # with more, the held-out ones add little

NOT_BEATEN = "No net clearly beat the linear model, so that is returned."
RAN_AWAY = "Every better net ran away on steps of the inputs, so the linear model is returned."
NOT_TRAINED = "The time or the number of channels allowed no net, so the linear model is returned."


class Outcome(NamedTuple):
    final: list[Trial]  # trained on all steps, where that helps
    judged: list[Trial]  # the same, before they saw the held-out steps
    linear: Trial  # likewise
    held: list[range]
    notes: list[str]


class LinearFits(NamedTuple):
    free_run: Trial
    one_step: Trial


def choose_model(
    records: Records,
    bench: Bench,
    options: Options,
    order: int | None,
    delays: Delays | None,
    n_starts: int | None,
) -> Outcome:
    undelayed = {channel: {0} for channel in records.varying_inputs}
    found = delays or find_delays(records)
    # The search for delays is nearly linear, and misses a small first effect.
    choices = [found] if delays or found == undelayed else [found, undelayed]
    orders = [order] if order else affordable_orders(records)
    candidates = [lags_of(records, n, each) for n in orders for each in choices]
    train, held = _divide(records, max(map(reach_of, candidates)))
    everything = cut(records, records.spans, MAX_HORIZON)

    some = sample(records, train, COMPARED_VALUES)
    fits = _linear_fits(bench, [Regressors(records, lags, some) for lags in candidates], some, held)
    kinds = [fits]
    if integrators := likely_integrators(_simplest_good(fits)[0].free_run):
        pinned = [Regressors(records, lags, some, integrators) for lags in candidates]
        kinds.insert(0, _linear_fits(bench, pinned, some, held))
    own, linear = min(map(_simplest_good, kinds), key=lambda chosen: chosen[1].rank)

    notes = []
    if options.hidden != () and linear.error > EXACT:
        tried = [pair for alike in zip(*map(_worth_a_net, kinds), strict=False) for pair in alike]
        ranked = NetSearch(bench, records, options, n_starts, train, held).run(tried)
        judge = Judge(records, held)
        margin = CLEARLY_LESS / judge.luck([linear])
        better = [trial for trial in ranked if trial.rank < margin * linear.rank]
        test = StepTest(records, stepper_of(records, [linear]))
        if nets := _stable_committee(judge, test, better):
            final = _refit(bench, judge, test, nets, everything)
            return Outcome(final, nets, linear, held, [])
        notes.append(RAN_AWAY if better else NOT_BEATEN if ranked else NOT_TRAINED)
    everything = sample(records, everything, FINAL_VALUES)
    final = [one_step_fit(linear.design.regressors, everything)]
    if linear is own.free_run:
        final = free_run_fits(bench, [linear], everything)
    return Outcome(final, [linear], linear, held, notes)


def _linear_fits(
    bench: Bench, choices: Sequence[Regressors], train: Sequence[range], held: Sequence[range]
) -> list[LinearFits]:
    first = [one_step_fit(regressors, train) for regressors in choices]
    judged = bench.train([*free_run_fits(bench, first, train), *first], train, held, 0, timed=False)
    return list(map(LinearFits, judged[: len(first)], judged[len(first) :]))


def _simplest_good(fits: Sequence[LinearFits]) -> tuple[LinearFits, Trial]:
    trials = [(pair, trial) for pair in fits for trial in pair]
    least = min(trial.error for _, trial in trials) + EXACT
    return next((pair, trial) for pair, trial in trials if trial.error * CLEARLY_LESS <= least)


def _worth_a_net(fits: Sequence[LinearFits]) -> list[LinearFits]:
    """The likeliest first."""
    own = _simplest_good(fits)[0]
    others = [pair for pair in fits if pair is not own]
    return [own] + [p for n in NET_ORDERS for p in others if p[0].design.regressors.order == n]


def _divide(records: Records, reach: int) -> tuple[list[range], list[range]]:
    """All models are judged on the same steps, so those leave room for the longest ``reach``."""
    train, held = hold_out(records)
    usable, held = (within_reach(records, part, reach) for part in (train, held))
    if steps_in(usable) < MIN_STEPS / 2 or not held:
        raise InputError(
            "too few steps: ",
            Option("lags"),
            " and ",
            Option("delay"),
            f" reach {reach} steps back, which leaves {steps_in(usable)} to train on "
            f"and {steps_in(held)} to hold out",
        )
    for segments, role in (usable, "train on"), (held, "hold out"):
        for output in np.flatnonzero(~records.known[np.concatenate(segments)].any(axis=0)).tolist():
            name = records.outputs.label(output, "y")
            raise InputError(f"the gaps in {name} leave none of its values to {role}")
    train = [segment for segment in train if within_reach(records, [segment], reach)]
    return cut(records, train, MAX_HORIZON), cut(records, held, MAX_HORIZON)


def _stable_committee(judge: Judge, test: StepTest, ranked: Sequence[Trial]) -> list[Trial]:
    stable = [trial for trial in ranked if test.passes(stepper_of(judge.records, [trial]))]
    if not stable:
        return []
    integrators = stable[0].design.regressors.integrators  # another kind would move their poles
    committee = judge.committee(
        [t for t in stable if t.design.regressors.integrators == integrators]
    )
    while len(committee) > 1 and not test.passes(stepper_of(judge.records, committee)):
        committee.pop()
    return committee


def _refit(
    bench: Bench, judge: Judge, test: StepTest, nets: list[Trial], segments: Sequence[range]
) -> list[Trial]:
    """On the held-out steps too. The result must pass the same tests, or it is not used."""
    if judge.records.known.sum() > MAX_REFIT_VALUES:
        return nets
    refitted = bench.train(nets, segments, None, REFIT_EPOCHS, bayesian=False)
    stable = [trial for trial in refitted if test.passes(stepper_of(judge.records, [trial]))]
    usable = stable and test.passes(stepper_of(judge.records, stable))
    return stable if usable and judge.error(stable) <= judge.error(nets) else nets
