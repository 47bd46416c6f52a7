"""The records through which compiled code reaches its problem, state and scratch memory."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numba import from_dtype, types

from bpfast.kernels.contract import FEATURE, SETTINGS, START
from bpfast.kernels.numba_kernel.structs import OWN_TYPE, StructType
from bpfast.kernels.numba_kernel.vectors import PointerType

Work = Any  # annotations for compiled code
TableRecord = Any


def _record(**kinds: str) -> np.dtype[Any]:
    """Each keyword is a type, and its value lists the fields of that type."""
    return np.dtype([(f, kind) for kind, fields in kinds.items() for f in fields.split()])


# Offsets in `values`, `deltas` and `sums` count numbers. The first two are [unit][pack of rows].
# `below` and `above` are places in the arrays of derivatives.py.
LAYER = _record(
    i8="units fan_in first_weight values deltas first_sum turned reads_rows below above"
)
TABLE = _record(i8="rows in_packs", f8="total_weight to_loss", intp="data")
# Two units, and what they add to the address of an entry of J'J.
PAIR = _record(i8="first second place")
# The entries of J'J between two layers: ranges in the list of pairs.
PANEL = _record(i8="first_layer second_layer held held_end streamed streamed_end holds_deltas")

# As in ColumnOffsets; `columns` is the width of a row.
COLUMNS = "columns target_column weight_column weight_step target_count source"
# A cell is one quantity for each of the `pack_starts` starts in a pack of `pack_rows` rows.
SIZES = """layer_count inputs outputs activation output direct keeps_slopes loss weight_count
    group_count pack_starts pack_rows block_packs size slots dual order stride panel_count
    lone_stride array_width past_outputs formed_stride"""
HOOKS = "add_residuals linearise solve meet"
TEAM = "parts first_part end_part leading_parts slot_size"
CALL = """assigned_count until mark_count noisy has_factors rows_to_predict member_count
    differentiating"""
COMMITTEE = "raw_inputs all_outputs encoding"
CHANGING = "count row_columns stale_grams finite formed_packs oldest turn"
BUFFERS = """values kept_slopes spare gathered sums vectors decay_factors times_factors cell slope
    direction trial trial_slope shares matrix upper inverse pivots deltas dense_inputs held streamed
    pair_sums scales table_grams input_gram delta_gram divided by_unit by_residual lone_row
    direct_inputs by_row slopes raw feature_slopes by_feature unit_values unit_slopes by_values
    by_sums squares jacobian_rows formed sum_rates value_rates delta_rates curvatures
    past past_rows by_past"""
REALS = """rows state_vectors state_factors noise weights x y dy_dx output_shares y_offset y_scale
    feedback"""
PER_START = "misfit measured objective gain promised trace low high length"
RECORDS = "layers settings train validation starts state_starts pairs panels jacobian features"
INTEGERS = "assigned marks indices weight_groups served"
WORK = _record(
    i8=f"{SIZES} {COLUMNS} {CALL} {COMMITTEE} {CHANGING} {HOOKS} {TEAM}",
    f8="batch_weight cell_share",
    intp=f"{BUFFERS} {REALS} {PER_START} {RECORDS} {INTEGERS} history team_sums orders cancel",
)


@cache
def numba_types(dtype: str) -> dict[str, Any]:
    """By the annotation that stands for each."""
    real = from_dtype(np.dtype(dtype))
    reals, doubles = PointerType(real), PointerType(types.float64)
    table = StructType("table", TABLE, {"data": reals}, real=real)
    start = StructType("start", START, mutable=START.names or ())
    pointers = {
        **dict.fromkeys(f"{BUFFERS} {REALS}".split(), reals),
        **dict.fromkeys(f"{PER_START} history team_sums".split(), doubles),
        **dict.fromkeys(INTEGERS.split(), PointerType(types.int64)),
        **dict.fromkeys(("orders", "cancel"), PointerType(types.int32)),
        "layers": StructType("layer", LAYER),
        "settings": StructType("settings", SETTINGS),
        "train": table,
        "validation": table,
        "starts": start,
        "state_starts": start,
        "pairs": StructType("pair", PAIR),
        "panels": StructType("panel", PANEL),
        "features": StructType("feature", FEATURE),
        "jacobian": OWN_TYPE,  # a second workspace
    }
    work = StructType("work", WORK, pointers, (*CHANGING.split(), "rows", "batch_weight"), real)
    return {
        "Work": work,
        "TableRecord": table,
        "Reals": reals,
        "int": types.intp,
        "bool": types.intp,
        "float": types.float64,
        "None": types.void,
    }
