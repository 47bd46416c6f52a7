"""Fit small back-propagation networks to tables, from many random starts at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bpfast import datasets, plots
    from bpfast.cpp_library import cmake_dir, get_include
    from bpfast.estimators import BPClassifier as BPClassifier
    from bpfast.estimators import BPRegressor as BPRegressor
    from bpfast.io.reading import read_table
    from bpfast.model.model import Model
    from bpfast.series.dynamics.run import identify
    from bpfast.series.dynamics.system import System
    from bpfast.series.files import load
    from bpfast.series.run import forecast
    from bpfast.studies.cross_validation import cross_validate
    from bpfast.studies.design import design
    from bpfast.studies.optimization import optimize
    from bpfast.studies.sensitivity import sensitivity
    from bpfast.studies.suggestion import suggest
    from bpfast.studies.sweep import sweep
    from bpfast.training.restarts import train_restarts
    from bpfast.training.result import Fit
    from bpfast.utils.errors import InputError

__version__ = "0.2.0"
__all__ = [
    "Fit",
    "InputError",
    "Model",
    "System",
    "cmake_dir",
    "cross_validate",
    "datasets",
    "design",
    "forecast",
    "get_include",
    "identify",
    "load",
    "optimize",
    "plots",
    "read_table",
    "sensitivity",
    "suggest",
    "sweep",
    "train_restarts",
]

# Names are imported on first use, so that a program pays only for what it calls.
_HOMES = {
    # Not in __all__, so that `import *` and help() work without scikit-learn.
    "BPClassifier": "estimators",
    "BPRegressor": "estimators",
    "Fit": "training.result",
    "InputError": "utils.errors",
    "Model": "model.model",
    "System": "series.dynamics.system",
    "cmake_dir": "cpp_library",
    "cross_validate": "studies.cross_validation",
    "get_include": "cpp_library",
    "identify": "series.dynamics.run",
    "load": "series.files",
    "forecast": "series.run",
    "design": "studies.design",
    "optimize": "studies.optimization",
    "sensitivity": "studies.sensitivity",
    "suggest": "studies.suggestion",
    "read_table": "io.reading",
    "sweep": "studies.sweep",
    "train_restarts": "training.restarts",
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "plots"):
        return import_module(f"bpfast.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'bpfast' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"bpfast.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
