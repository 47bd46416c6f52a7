"""A system as an FMU for Co-Simulation that samples its inputs, by way of the C export."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bpfast.export.fmu_package import Sampling, Unit, Variable, package, version_of
from bpfast.export.rendered import Rendered
from bpfast.export.source import template
from bpfast.export.systems import c
from bpfast.export.systems.state import StateLayout
from bpfast.export.wording import identifier

if TYPE_CHECKING:
    from bpfast.series.dynamics.system import System


def render(system: System, stem: str) -> Rendered:
    u, inputs, outputs = system.inputs, system.inputs.labels("u"), system.outputs.labels("y")
    rest = system.rest.tolist()
    u_rest, y_rest = rest[len(outputs) :], rest[: len(outputs)]
    ranges = [f"Recorded from {low:g} to {high:g}" for low, high in zip(u.low, u.high, strict=True)]
    interval = system.interval or 1.0
    parameters = [  # in the order in which sampled_unit.h reads them
        Variable(f"{name}_before", "Held until the simulation starts", value)
        for name, value in zip(inputs + outputs, u_rest + y_rest, strict=True)
    ] + [Variable("interval", "The time that one step of the records took", interval)]
    unit = Unit(
        identifier(stem),
        f"Written by bpfast: {system.describe()}.",
        list(map(Variable, inputs, ranges, u_rest)),
        [Variable(name, "Simulated") for name in outputs],
        {
            "plant.h": c.render(system, "plant").content,
            "unit.h": template("sampled_unit.h").template.encode(),
        },
        Sampling(interval, parameters, StateLayout(system).direct),
    )
    return package(unit, version_of(stem))
