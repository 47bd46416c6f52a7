"""Sums over the parts of a long table, which several threads may share. See ``contract.Team``."""

from __future__ import annotations

from bpfast.kernels.numba_kernel.linking import helper, hook, routine
from bpfast.kernels.numba_kernel.records import Work
from bpfast.kernels.numba_kernel.vectors import Reals


@hook
def meet(work: Work) -> bool:
    """Waits for the team's other threads, and says whether they all came."""
    raise NotImplementedError


@helper
def _slots(work: Work) -> int:
    return 1 + work.parts - work.leading_parts


@routine
def hand_in(work: Work, part: int, numbers: Reals, count: int) -> bool:
    """Takes one part's misfit and numbers. After this thread's last part, they become the sums
    over all parts. Returns false if it was cancelled."""
    sums = work.team_sums + work.turn * _slots(work) * work.slot_size
    to = sums + max(part + 1 - work.leading_parts, 0) * work.slot_size
    fresh = part == 0 or part >= work.leading_parts
    to[0] = work.misfit[0] + (0.0 if fresh else to[0])
    for i in range(count):
        to[1 + i] = numbers[i] + (0.0 if fresh else to[1 + i])
    if part + 1 < work.end_part:
        return True
    work.turn = 1 - work.turn  # a slower thread may still be reading these sums
    if _slots(work) > 1 and not meet(work):
        return False
    for i in range(count + 1):
        total = 0.0
        for slot in range(_slots(work)):
            total += sums[slot * work.slot_size + i]
        if i == 0:
            work.misfit[0] = total
        else:
            numbers[i - 1] = total
    return True
