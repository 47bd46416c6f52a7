"""The C++ modules refuse arrays that they would read past, and their stubs describe them."""

import ast
from dataclasses import replace
from importlib import import_module
from importlib.resources import files

import numpy as np
import pytest
import reference
from kernel_calls import plain_committee

from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import ColumnOffsets, Loss, Method, Net, Shape, Status
from bpfast.kernels.cpp_kernel import CppKernel, instruction_sets
from bpfast.kernels.rows import Rows, make_settings
from bpfast.training.recipe import Recipe
from bpfast.training.starts import StartGroup, Trainer

SHAPE = Shape((3, 4, 2), Activation.tanh)
CELL_COLUMNS = ColumnOffsets.of(3, 2, cell_weights=True)
ROWS, STARTS, EPOCHS = 37, 3, 2


@pytest.fixture(params=instruction_sets())
def isa(request):
    return request.param


@pytest.fixture
def core(isa):
    return import_module(f"bpfast.kernels.cpp_kernel._core_{isa}")


@pytest.fixture
def call(isa, layout):
    """The arguments of a sound call of ``advance``, in order."""
    recipe = Recipe(SHAPE, Method.adam, EPOCHS, learning_rate=0.01, batch_size=5)
    rows = Rows.blank(ROWS, ColumnOffsets.of(3, 2), "float64")
    trainer = Trainer(CppKernel(isa), recipe, rows, rows, STARTS)
    starts = np.arange(STARTS)
    noise, factors = np.zeros((STARTS, ROWS, 2)), np.ones((STARTS, 4 + 5))
    group = StartGroup(trainer, starts, np.zeros(SHAPE.weights), noise, factors)
    return {
        "problem": trainer.problem,
        "state": group.state,
        "starts": starts,
        "until": EPOCHS,
        "orders": trainer.orders.between(0, EPOCHS),
        "cancel": np.zeros(1, np.int32),
        "team": None,
    }


def changed(whole, path, change):
    """A copy with ``change`` applied to the part at a dotted path."""
    name, _, rest = path.partition(".")
    part = whole[name] if isinstance(whole, dict) else getattr(whole, name)
    new = {name: changed(part, rest, change) if rest else change(part)}
    if isinstance(whole, dict):
        return whole | new
    return whole._replace(**new) if isinstance(whole, tuple) else replace(whole, **new)


def misfits(array):
    """Arrays that are nearly right."""
    yield array[:-1].copy()
    yield array[None]
    yield array.tolist()
    if array.ndim > 1:
        yield array[..., :-1].copy()
    if array.dtype.names is None:
        yield array.astype(np.int16)
    if array.size > 1:
        yield np.repeat(array, 2, axis=-1)[..., ::2]


def test_the_sound_call_is_accepted(core, call):
    core.advance(*call.values())
    assert (call["state"].starts["epoch"] == EPOCHS).all()


def test_advance_refuses_wrong_arrays(core, call):
    state, problem = call["state"], call["problem"]
    arrays = {f"state.{name}": array for name, array in vars(state).items() if array is not None}
    arrays |= {"orders": call["orders"], "cancel": call["cancel"]}
    arrays |= {f"problem.{t}.data": getattr(problem, t).data for t in ("train", "validation")}
    for path, array in arrays.items():
        for wrong in misfits(array):
            with pytest.raises(ValueError, match="given a wrong"):
                core.advance(*changed(call, path, lambda _, wrong=wrong: wrong).values())
    assert (state.starts["status"] == Status.running).all()


def test_advance_refuses_wrong_numbers(core, call):
    for path, change in [
        ("starts", lambda starts: starts + 1),
        ("starts", lambda starts: starts - 1),
        ("starts", lambda starts: starts[:0]),
        ("orders", lambda orders: orders + 1),
        ("orders", lambda orders: orders - 1),
        ("until", lambda until: until + 1),
        ("problem.train", lambda _: None),
        ("problem.train.rows", lambda rows: rows + 1),
        ("problem.validation.rows", lambda rows: rows + 64),
        ("problem.layout.block_packs", lambda _: 0),
        ("problem.layout.parts", lambda _: ROWS + 1),
        # With one lane, both layouts take the same table.
        *[("problem.layout.across_starts", lambda across: not across)]
        * (core.lanes["float64"] > 1),
        ("problem.shape.sizes", lambda _: (3, 5, 2)),
        ("problem.shape.sizes", lambda _: (3, 0, 2)),
        ("problem.shape.sizes", lambda _: (3,)),
        ("problem.shape.direct", lambda _: True),
        ("problem.shape.activation", lambda _: len(Activation)),
        ("problem.shape.output", lambda _: -1),
        ("problem.loss", lambda _: len(Loss)),
        ("problem.settings", lambda _: make_settings(method=len(Method))),
        ("problem.train.columns.targets", lambda column: column + 1),
        ("problem.train.columns.weights", lambda column: column + 1),
        ("problem.train.columns", lambda _: CELL_COLUMNS),
        (
            "problem.validation",
            lambda rows: Rows.blank(ROWS, CELL_COLUMNS, float).packed(rows.data.shape[2], float),
        ),
    ]:
        with pytest.raises(ValueError, match="given a wrong"):
            core.advance(*changed(call, path, change).values())


def test_the_predictor_refuses_wrong_arrays(core):
    committee = plain_committee(reference.Net(SHAPE.sizes), np.zeros(SHAPE.weights))
    committee = committee._replace(y_offset=np.array([5.0, 6.0]))
    (net,), (features,) = committee.nets, committee.encodings
    unsound = [Shape((2, 2), Activation.tanh), Shape((3, 3), Activation.tanh)]
    unsound += [Shape((3, 2), Activation.tanh, direct=True)]
    wrong_parts = {
        "nets": [
            [],
            [net, net],
            *([Net(shape, np.zeros(shape.weights))] for shape in unsound),
            *([Net(SHAPE, weights)] for weights in misfits(net.weights)),
        ],
        "encodings": [[], *([wrong] for wrong in misfits(features))],
        "encoding_of": [[], [-1], [1]],
        "shares": [np.array([[1.0, 0.0]]), *misfits(committee.shares)],
        "inputs": [2],
        "y_offset": misfits(committee.y_offset),
        "y_scale": misfits(committee.y_scale),
    }
    for name in committee._fields:
        for wrong in wrong_parts[name]:
            with pytest.raises(ValueError, match="given a wrong"):
                core.Predictor(committee._replace(**{name: wrong}))

    predictor = core.Predictor(committee)
    arrays = {"x": np.ones((4, 3)), "y": np.ones((4, 2)), "dy_dx": np.ones((4, 2, 3))}
    for name, array in arrays.items():
        for wrong in misfits(array):
            with pytest.raises(ValueError, match="given a wrong"):
                predictor.fill(*(arrays | {name: wrong}).values())
    predictor.fill(*arrays.values())
    assert (arrays["y"] == [5, 6]).all()


def test_the_stub_lists_what_the_module_has(core):
    def public(names):
        return {name for name in names if not name.startswith("_")}

    stub = ast.parse((files(core.__package__) / "_core_baseline.pyi").read_text())
    defined = {n.name: n for n in stub.body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    constants = {n.target.id for n in stub.body if isinstance(n, ast.AnnAssign)}
    assert {*defined, *constants} == public(dir(core))
    assert public(n.name for n in defined["Predictor"].body) == public(dir(core.Predictor))
