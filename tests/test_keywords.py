"""Every option is in the signature and the docstring of each entry point that takes it."""

from inspect import getdoc, signature

import numpy as np
import pytest

import bpfast

OWN = set(signature(bpfast.train_restarts).parameters) - {"X", "Y"}
ABSENT = {
    "train_restarts": "",
    "cross_validate": "",
    "sweep": "",
    "forecast": "max_weights x_transform sample_weight sigma groups gradients atol rtol monotone "
    "sum_to_one",
    "BPRegressor": "seed executor sample_weight sigma gradients groups",
    "BPClassifier": "seed executor sample_weight sigma gradients groups output target_noise "
    "y_transform atol rtol monotone sum_to_one",
}


@pytest.mark.parametrize("name", ABSENT)
def test_options_are_listed(name):
    entry = getattr(bpfast, name)
    parameters = signature(entry).parameters
    assert {"hidden", "method", "split"} < OWN & set(parameters) == OWN - set(ABSENT[name].split())
    assert all(p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) for p in parameters.values())
    assert [
        option for option in OWN & set(parameters) if f"\n{option} : " not in getdoc(entry)
    ] == []


def test_the_listed_defaults_are_the_real_ones(wave):
    parameters = signature(bpfast.train_restarts).parameters
    defaults = {name: parameters[name].default for name in OWN - {"n_starts"}}
    plain, spelled = (bpfast.train_restarts(*wave, 10, **options) for options in ({}, defaults))
    np.testing.assert_array_equal(spelled.predict(wave[0]), plain.predict(wave[0]))
    assert spelled.model.provenance["options"] == {"n_starts": 10}


def test_an_estimator_refuses_an_unknown_parameter():
    with pytest.raises(TypeError, match="y_transform"):
        bpfast.BPClassifier(y_transform="log")


@pytest.mark.parametrize("method", ["lm", "auto"])
def test_direct_links_carry_a_trend_past_the_rows(method):
    x = np.random.default_rng(0).uniform(-3, 3, 60)
    options = {"hidden": 1, "activation": "tanh", "direct_links": True, "committee": 1}
    model = bpfast.train_restarts(x, 2 * x + np.tanh(3 * x), 20, method=method, **options).model
    assert model.predict(100) == pytest.approx(201, rel=0.01)
    copy = bpfast.Model.from_layers(
        model.layers,
        "tanh",
        direct_links=model.direct_links,
        scale_from=(x, 2 * x + np.tanh(3 * x)),
    )
    assert copy.predict(100) == pytest.approx(model.predict(100))


@pytest.mark.parametrize("activation", ["softplus", "sin"])
@pytest.mark.parametrize("method", ["lm", "auto"])
def test_a_smooth_activation_is_used_throughout(wave, activation, method):
    fit = bpfast.train_restarts(*wave, 20, method=method, activation=activation)
    shapes = [member.net.shape for member in fit.model.committee]
    assert {shape.activation.name for shape in shapes} == {activation}
    x = wave[0][::2] * 0.9
    truth = 10 + 3 * np.sin(x[:, 0]) + x[:, 1] * x[:, 2]
    assert np.std(fit.predict(x) - truth) < 0.15
