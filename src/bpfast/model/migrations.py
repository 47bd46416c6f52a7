"""Brings a model file of an earlier format up to the next one.

A field that is moved stays a ``Field``, so that a fault in it is named by its place in the file.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from bpfast.model.json_fields import Field


def _from_version_1(root: Field) -> Field:
    """It had one scaling for all nets, each of which served every output with an equal share."""
    inputs = root["inputs"]
    count, outputs = (len(root[side]["transforms"].entries()) for side in ("inputs", "outputs"))

    def member(net: Field) -> Field:
        return net.with_fields(
            encoding=0, outputs=list(range(outputs)), shares=[1] * outputs, direct=False
        )

    encoding: dict[str, Any] = {
        "units": [1] * count,
        "sources": list(range(count)),
        **{key: inputs[key] for key in ("transforms", "offset", "scale")},
        **dict.fromkeys(("lower", "upper", "fill"), [None] * count),
    }
    uncertainty = root["uncertainty"]
    if uncertainty.value is not None and uncertainty["kind"].value == "posterior":
        uncertainty = uncertainty.with_fields(
            member=member(uncertainty["net"]),
            relative_noise=[1] * outputs,
            profiles=[{"sources": [], "knots": [], "rises": []}] * outputs,
        )
    return root.with_fields(
        inputs=inputs.with_fields(gaps=[False] * count, codes=[]),
        outputs=root["outputs"].with_fields(gaps=[False] * outputs, codes=[], units=[1] * outputs),
        floor=None,
        encodings=[encoding],
        members=Field([member(net) for net in root["nets"].entries()], "nets"),
        uncertainty=uncertainty,
        domain=None,
    )


def _from_version_2(root: Field) -> Field:
    """It had no fractions, and its domain held nothing of use in proposing settings."""
    ties: dict[str, Any] = {"weights": [], "low": [], "high": []}
    domain = root["domain"].unless_null(
        lambda own: own.with_fields(whole=[], ties=ties, coverage=None, clumping=1)
    )
    return root.with_fields(fractions=[], domain=domain)


# By the version that they read.
MIGRATIONS: dict[int, Callable[[Field], Field]] = {1: _from_version_1, 2: _from_version_2}
