"""Trials of candidates on folds, and how the candidates compare on each target."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.training.auto.candidates import Candidate
from bpfast.training.auto.folds import Fold
from bpfast.training.auto.selection import blend, credibility, mixing_shares, significance
from bpfast.training.auto.solved import MIN_JUDGING_ROWS
from bpfast.training.auto.trials import Trial, row_losses, run_trials, targets_of
from bpfast.training.job import Job
from bpfast.training.pilot.effort import Effort
from bpfast.utils.arrays import Array
from bpfast.utils.random import Purpose, generator

Target = tuple[int, ...]  # outputs that are judged together: one, or all of them


class Comparison(NamedTuple):
    """Candidates side by side, on the held rows that all of them have predicted."""

    target: Target
    candidates: list[Candidate]
    outputs: Array  # [candidate, row, output of the target]
    errors: Array
    numbers: Array
    targets: Array
    weights: Array


class Search:
    def __init__(
        self,
        job: Job,
        effort: Effort,
        targets: list[Target],
        solved: list[Candidate],
        independent: bool,
    ) -> None:
        self.job, self.effort, self.targets = job, effort, targets
        self.trials: dict[Candidate, list[Trial]] = {}
        self.independent = independent  # else evidence rewards a memory of similar rows
        # The solved candidates have the last starts.
        self.starts = self.starts_left = job.options.n_starts - len(solved)
        self.solved = {candidate: self.starts + k for k, candidate in enumerate(solved)}

    def try_out(self, candidates: list[Candidate], folds: list[Fold], starts: int) -> None:
        """One trial for each candidate and fold. Those that train share ``starts``."""
        trials = [Trial(candidate, fold) for candidate in candidates for fold in folds]
        if self.job.scheduler.out_of_time:
            return
        if trained := [trial for trial in trials if not trial.candidate.solved]:
            first = self.starts - self.starts_left
            run_trials(self.job, trained, range(first, first + starts))
            self.starts_left -= starts
        list(self.effort.map(self._solve, trials))
        for trial in trials:
            self.trials.setdefault(trial.candidate, []).append(trial)

    @np.errstate(all="ignore")
    def _solve(self, trial: Trial) -> None:
        if (solved := trial.candidate.solved) and not self.effort.stop():
            rows = trial.fold.rows(self.job.data)
            trial.record(solved.held_out(*rows, self.effort.stop)[:, None])
            trial.ranking = [self.solved[trial.candidate]]

    def judge_again(self, candidates: Iterable[Candidate]) -> None:
        """After their winners have gone on training, still without the held rows."""
        for candidate in candidates:
            for trial in self.trials.get(candidate, ()):
                trial.predict(self.job)

    def comparisons(self) -> list[Comparison]:
        return [self._comparison(target) for target in self.targets]

    def _comparison(self, target: Target) -> Comparison:
        """Of the candidates for this target that finished the most trials."""
        own = {c: trials for c, trials in self.trials.items() if target[0] in c.view.served}
        done = {c: [t.outputs is not None for t in trials] for c, trials in own.items()}
        leader = max(done, key=lambda candidate: sum(done[candidate]))
        if not any(done[leader]):
            raise self.job.diverged("every start")
        candidates = [candidate for candidate in done if done[candidate] == done[leader]]
        outputs = np.array(
            [
                np.concatenate([t.outputs for t in own[c] if t.outputs is not None])[
                    :, np.searchsorted(c.view.served, target)
                ]
                for c in candidates
            ]
        )
        held = [t.fold.rows(self.job.data)[1] for t in own[leader] if t.outputs is not None]
        numbers = np.concatenate([rows.numbers for rows in held])
        targets = np.concatenate([targets_of(rows)[:, target] for rows in held])
        cells = np.concatenate([np.broadcast_to(rows.cell_weights, rows.y.shape) for rows in held])
        weights = cells[:, target].mean(axis=1, dtype=float) + 1e-300  # all may be gaps
        errors = np.average(row_losses(self.job, outputs, targets), axis=1, weights=weights)
        return Comparison(target, candidates, outputs, errors, numbers, targets, weights)

    def shares(self, comparison: Comparison) -> Array:
        """Each candidate's share of the target. The mixture must earn it against the plainer
        candidates in turn, and luck on a few rows does not count."""
        candidates, outputs, errors = comparison.candidates, comparison.outputs, comparison.errors
        # A few heavy rows must not decide alone, but a rare class is heavy on purpose.
        weights, classes = comparison.weights.copy(), self.job.data.output == Activation.softmax
        for own in comparison.targets.T > 0 if classes else [np.ones(len(weights), bool)]:
            if own.any():
                weights[own] = weights[own].clip(max=5 * np.quantile(weights[own], 0.95))
        weights /= weights.max()

        def losses(predicted: Array) -> Array:
            return row_losses(self.job, predicted, comparison.targets)

        random = generator(self.job.options.seed, Purpose.folds, 1)
        shares = mixing_shares(outputs, losses, weights, random)
        if classes:
            # Log loss hangs on the few rows that go wrong. The fewer they are, the less they say
            # about which of the reasonable candidates is best.
            doubt = 1 / (1 + len(weights) * errors.min() / 10)
            reasonable = errors <= np.quantile(errors, 0.75)
            shares = (1 - doubt) * shares + doubt * reasonable / reasonable.sum()
            for plain in (i for i, c in enumerate(candidates) if c.baseline):
                gains = losses(outputs[plain]) - losses(blend(shares, outputs))
                shares *= (trust := significance(gains, weights))
                shares[plain] += 1 - trust
            return shares
        defaults = [[i for i, c in enumerate(candidates) if c.solved and c.solved.is_convincing]]
        if not (defaults[0] and self.independent):
            linear = [
                i
                for i, c in enumerate(candidates)
                if c.is_linear and c.view.encoding == self.job.data.encoding
            ]
            defaults = [linear, [i for i, c in enumerate(candidates) if c.baseline]]
        for plain in (min(group, key=errors.__getitem__) for group in defaults if group):
            error = np.average(losses(blend(shares, outputs)), weights=weights)
            trust = credibility(np.average(losses(outputs[plain]), weights=weights), error, weights)
            if (solved := candidates[plain].solved) and solved.rows < MIN_JUDGING_ROWS:
                trust = 0
            shares *= trust
            shares[plain] += 1 - trust
        return shares

    def promising(self, count: int) -> list[Candidate]:
        """By their own error and by what they add to a mixture, for each target in turn."""
        rankings = []
        for comparison in self.comparisons():
            places = np.argsort(np.argsort(comparison.errors))
            order = np.argsort(places - len(places) * self.shares(comparison), kind="stable")
            rankings.append([comparison.candidates[i] for i in order])
        turns = zip_longest(*rankings)
        return list(dict.fromkeys(c for turn in turns for c in turn if c))[:count]

    def winners(self, candidate: Candidate) -> list[int]:
        return list(dict.fromkeys(t.ranking[0] for t in self.trials[candidate] if t.ranking))
