"""A model as an FMU whose outputs follow its inputs at once, by way of the C export."""

from __future__ import annotations

from bpfast.export import c
from bpfast.export.domain import Domain
from bpfast.export.fmu_package import Unit, Variable, package, version_of
from bpfast.export.rendered import Rendered
from bpfast.export.samples import example_row
from bpfast.export.source import template
from bpfast.export.wording import identifier, output_labels
from bpfast.model.model import Model


def render(model: Model, stem: str) -> Rendered:
    x, gaps = model.inputs, Domain(model).gaps
    ranges = [
        f"Trained from {low:g} to {high:g}" + ", or NaN for a gap" * bool(gap)
        for low, high, gap in zip(x.low, x.high, gaps, strict=True)
    ]
    unit = Unit(
        identifier(stem),
        f"Written by bpfast: {model.describe()}.",
        list(map(Variable, x.labels("x"), ranges, example_row(model).tolist())),
        [Variable(label, "Predicted") for label in output_labels(model)],
        {"net.h": c.render(model, "net").content, "unit.h": template("unit.h").template.encode()},
    )
    return package(unit, version_of(stem))
