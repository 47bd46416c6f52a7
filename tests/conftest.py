import signal

import numpy as np
import pytest
from hypothesis import settings

import bpfast
from bpfast.kernels.cpp_kernel import instruction_sets

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
# A longer search, new each time: pytest --hypothesis-profile hunt tests/test_properties.py
settings.register_profile("hunt", max_examples=400, deadline=None, database=None)
settings.load_profile("quick")

# A shell starts background jobs with Ctrl-C ignored, and the tests of it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


COMPILED = [*(f"cpp-{isa}" for isa in instruction_sets()), "numba"]


def select_kernel(request, monkeypatch):
    """A backend's name; C++ comes once for each instruction set that this machine has."""
    name, _, isa = request.param.partition("-")
    monkeypatch.setenv("BPFAST_ISA", isa)
    return name


compiled = pytest.fixture(select_kernel, params=COMPILED, name="compiled")
every_kernel = pytest.fixture(select_kernel, params=[*COMPILED, "numpy"], name="every_kernel")


@pytest.fixture(params=["cpp", "numba", "numpy"])
def backend(request):
    return request.param


@pytest.fixture(params=["starts in lanes", "rows in lanes", "turned gradient"])
def layout(request, monkeypatch):
    """Forces each of the SIMD kernels' layouts, whichever the planner would pick."""
    across = request.param == "starts in lanes"
    monkeypatch.setattr("bpfast.kernels.planning.prefers_starts", lambda *_: across)
    turned = request.param == "turned gradient"
    monkeypatch.setattr("bpfast.kernels.planning.prefers_turned", lambda *_: turned)


@pytest.fixture(scope="session")
def steel():
    table = bpfast.datasets.steel()
    for array in table:
        array.flags.writeable = False
    return table


@pytest.fixture
def wave():
    """A smooth function of three inputs, with a little noise."""
    random = np.random.default_rng(7)
    x = random.uniform(-2, 2, (120, 3))
    return x, 10 + 3 * np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + random.normal(0, 0.1, 120)
