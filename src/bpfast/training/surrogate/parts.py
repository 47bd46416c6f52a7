"""Takes a model apart by its outputs, and puts one together again."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bpfast.model.member import Member, output_shares
from bpfast.model.model import Model


def part_of(model: Model, outputs: tuple[int, ...]) -> Model:
    """Of these outputs alone. Unless they are all, no fraction is divided by the sum."""
    if len(outputs) == len(model.outputs):
        return model
    members = (
        member._replace(outputs=tuple(map(outputs.index, member.outputs)))
        for member in _serving(model, outputs)
    )
    targets = model.target_encoding.take(outputs)
    return Model(tuple(members), model.inputs, model.outputs.take(outputs), targets)


def joined(model: Model, parts: dict[tuple[int, ...], Model]) -> Model:
    """With these parts in place of its own. Outputs that keep their members keep sharing them."""
    new = {group: part for group, part in parts.items() if not _same(part, part_of(model, group))}
    if not new:
        return model
    members = _serving(model, tuple(k for group in parts if group not in new for k in group))
    for group, part in new.items():
        members += [m._replace(outputs=tuple(group[k] for k in m.outputs)) for m in part.committee]
    return replace(model, committee=tuple(members))


def _serving(model: Model, outputs: tuple[int, ...]) -> list[Member]:
    count = len(model.outputs)
    shares = output_shares(model.committee, count) * np.isin(np.arange(count), outputs)
    pairs = zip(model.committee, shares, strict=True)
    return [member.serving(own[[*member.outputs]]) for member, own in pairs if own.any()]


def _same(one: Model, other: Model) -> bool:
    ours, theirs = (np.hstack([m.net.weights for m in each.committee]) for each in (one, other))
    return np.array_equal(ours, theirs)
