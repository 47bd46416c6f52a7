"""The C++ kernel: picks the extension module built for this CPU."""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__ as cpu  # type: ignore[import-not-found]

from bpfast.kernels.contract import Committee, Kernel, Layout, Predictor, Residuals, Shape
from bpfast.kernels.planning import simd_layout
from bpfast.utils.arrays import Array

NEEDS = {"avx512": ("AVX512_SKX", "FMA3"), "avx2": ("AVX2", "FMA3"), "baseline": ()}


@cache
def instruction_sets() -> tuple[str, ...]:
    """Those that were built and that this CPU has, fastest first."""
    return tuple(
        isa
        for isa, needs in NEEDS.items()
        if all(map(cpu.get, needs)) and find_spec(f"{__name__}._core_{isa}")
    )


class CppKernel:
    name = "cpp"

    def __init__(self, isa: str) -> None:
        core = import_module(f"{__name__}._core_{isa}")
        self.isa = isa
        self.advance = core.advance
        self._predictor = core.Predictor
        self._lanes = {np.dtype(name): count for name, count in core.lanes.items()}

    def layout(
        self,
        shape: Shape,
        settings: Array,
        rows: int,
        starts: int,
        dtype: Any,
        residuals: Residuals | None = None,
    ) -> Layout:
        return simd_layout(shape, settings, rows, starts, self._lanes[np.dtype(dtype)], residuals)

    def predictor(self, committee: Committee) -> Predictor:
        return self._predictor(committee).fill


def load() -> Kernel:
    available = instruction_sets()
    if not available:
        raise ImportError("bpfast's C++ kernel is not built: install the package with pip")
    isa = os.environ.get("BPFAST_ISA") or available[0]
    if isa not in available:
        raise ValueError(f"BPFAST_ISA is {isa!r}, but this machine has {', '.join(available)}")
    return CppKernel(isa)
