# What cpp/bindings.cpp exports. kernels/contract.py gives the meanings.
from bpfast.kernels.contract import Committee, Problem, State, Team
from bpfast.utils.arrays import Array

lanes: dict[str, int]  # by dtype

def advance(
    problem: Problem,
    state: State,
    starts: Array,
    until: int,
    orders: Array | None,
    cancel: Array,
    team: Team | None,
    /,
) -> None: ...

class Predictor:
    def __init__(self, committee: Committee, /) -> None: ...
    def fill(self, x: Array, y: Array, dy_dx: Array | None, /) -> bool: ...
