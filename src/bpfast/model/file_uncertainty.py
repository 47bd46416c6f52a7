"""The model file's entries for intervals and novelty. docs/model-file.md defines them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from bpfast.model.bands import Bands, Uncertainty
from bpfast.model.coverage import GRADES, PROBES, Coverage
from bpfast.model.domain import Domain
from bpfast.model.error_profile import ErrorProfile
from bpfast.model.json_fields import Field
from bpfast.model.member import Member
from bpfast.model.mixture import Mixture
from bpfast.model.ties import Ties
from bpfast.model.uncertainty import Posterior, Residuals
from bpfast.model.warp import Warp
from bpfast.utils.arrays import Array

KINDS = {Residuals: "residuals", Bands: "bands", Posterior: "posterior"}


def part_entry(part: Any, member_entry: Callable[[Member], Any]) -> Any:
    """The file's fields have the names of the dataclasses' own."""
    if isinstance(part, Member):
        return member_entry(part)
    if isinstance(part, tuple):
        return [part_entry(each, member_entry) for each in part]
    if not is_dataclass(part):
        return np.asarray(part).tolist()
    kind = {"kind": KINDS[type(part)]} if type(part) in KINDS else {}
    return kind | {f.name: part_entry(getattr(part, f.name), member_entry) for f in fields(part)}


def read_uncertainty(
    field: Field, read_member: Callable[[Field], Member], inputs: int, outputs: int
) -> Uncertainty:
    kind = field["kind"].word(tuple(KINDS.values()))
    if kind == "residuals":
        return _read_residuals(field, outputs)
    profiles = tuple(_read_profile(each, inputs) for each in field["profiles"].entries(outputs))
    noise = _sizes(field["noise"], outputs)
    if kind == "bands":
        doubt, deviation = (_sizes(field[key], outputs) for key in ("doubt", "deviation"))
        return Bands(
            _read_residuals(field["quantiles"], outputs), profiles, noise, doubt, deviation
        )
    member, count = read_member(field["member"]), len(field["curvatures"].entries())
    field["member"].require(len(member.outputs) == outputs, "serve every output")
    return Posterior(
        member,
        float(_positive(field["decay"])),
        field["axes"].numbers(member.net.shape.weights, count),
        _sizes(field["curvatures"], count),
        noise,
        _sizes(field["relative_noise"], outputs),
        profiles,
    )


def read_domain(field: Field, inputs: int) -> Domain:
    flagged = _indices(field["flagged"], inputs)
    columns, warp = inputs + len(flagged), field["warp"]
    box = field["box"].numbers(2, columns)
    field["box"].require((box[0] < box[1]).all(), "have each low end under its high end")
    mixture = field["mixture"].unless_null(lambda own: _read_mixture(own, columns))
    pairs = [_indices(pair, 2 * columns, 2) for pair in field["unseen_pairs"].entries()]
    return Domain(
        flagged,
        Warp(
            warp["origin"].numbers(columns),
            _positive(warp["width"], columns),
            warp["offset"].numbers(columns),
            _positive(warp["scale"], columns),
        ),
        _indices(field["partners"], columns, columns),
        field["correlations"].numbers(columns),
        box,
        mixture,
        np.array(pairs, int).reshape(-1, 2),
        _sizes(field["counts"], len(mixture.centres) if mixture else 1),
        _sizes(field["slopes"], columns),
        _indices(field["whole"], inputs),
        _read_ties(field["ties"], inputs),
        field["coverage"].unless_null(lambda own: _read_coverage(own, inputs)),
        float(_sizes(field["clumping"])),
    )


def _read_coverage(field: Field, inputs: int) -> Coverage:
    low, high = (field[end].numbers(inputs) for end in ("low", "high"))
    field["low"].require((low <= high).all(), "not exceed high")
    grades = _indices(field["grades"], GRADES, PROBES)
    return Coverage(low, high, _positive(field["weights"], inputs), grades)


def _read_ties(field: Field, inputs: int) -> Ties:
    weights = [each.numbers(inputs) for each in field["weights"].entries()]
    low, high = (field[end].numbers(len(weights)) for end in ("low", "high"))
    field["low"].require((low <= high).all(), "not exceed high")
    return Ties(np.reshape(weights, (-1, inputs)), low, high)


def _read_mixture(field: Field, columns: int) -> Mixture:
    centres = field["centres"].entries()
    field["centres"].require(centres and centres[0].entries(), "not be empty")
    count, rank = len(centres), len(centres[0].entries())
    return Mixture(
        field["axes"].numbers(columns, rank),
        field["centres"].numbers(count, rank),
        field["whitening"].numbers(count, rank, rank),
        float(_positive(field["radius"])),
        float(_positive(field["thickness"])),
    )


def _read_residuals(field: Field, outputs: int) -> Residuals:
    levels = field["levels"].numbers(len(field["levels"].entries()))
    ascending = len(levels) and (np.diff(levels) >= 0).all()
    field["levels"].require(ascending and 0 < levels[0] <= levels[-1] < 1, "rise within (0, 1)")
    return Residuals(levels, _sizes(field["sizes"], len(levels), outputs))


def _read_profile(field: Field, inputs: int) -> ErrorProfile:
    sources = _indices(field["sources"], inputs + 1)
    knots = np.reshape([pair.numbers(2) for pair in field["knots"].entries(len(sources))], (-1, 2))
    field["knots"].require((knots[:, 0] < knots[:, 1]).all(), "rise within each pair")
    return ErrorProfile(sources, knots, field["rises"].numbers(len(sources)))


def _indices(field: Field, limit: int, count: int | None = None) -> Array:
    return np.array([each.index(limit) for each in field.entries(count)], int)


def _sizes(field: Field, *shape: int) -> Array:
    values = field.numbers(*shape)
    field.require((values >= 0).all(), "not be negative")
    return values


def _positive(field: Field, *shape: int) -> Array:
    values = field.numbers(*shape)
    field.require((values > 0).all(), "be positive")
    return values
