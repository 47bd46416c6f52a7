"""Compiles the kernel one routine at a time.

Numba optimises a callee again inside each of its callers, which would multiply the wait on the
first call. So the larger functions are *routines*: compiled and cached once, and called through
a symbol, as between C files. Small functions are *helpers*, and are inlined. Where one of
several routines may serve, the caller goes through a *hook*, and only the one in use is compiled.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Lock
from types import FunctionType, ModuleType
from typing import Any

from llvmlite import binding, ir
from numba import cfunc, njit, types
from numba.core import cgutils

from bpfast.kernels import activations, contract
from bpfast.kernels.numba_kernel.records import numba_types
from bpfast.kernels.numba_kernel.vectors import define

OPTIONS = {"error_model": "numpy", "_nrt": False, "no_rewrites": True}

_routines: dict[str, list[Any]] = defaultdict(list)
_compiled: dict[tuple[Any, str], Any] = {}
_lock = Lock()


def helper(function: Callable[..., Any]) -> Any:
    return njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(
        function
    )


def routine(function: Any) -> Any:
    """Its annotations give its signature; the first argument is a workspace."""

    def emit(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        result = context.get_value_type(sig.return_type)
        kind = ir.FunctionType(result, [value.type for value in values])
        name = _symbol(function, str(sig.args[0].real))
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    define(function, lambda work, *_: _signature(function, str(work.real)), emit)
    _routines[function.__module__].append(function)
    return function


def hook(function: Any) -> Any:
    """Declares the signature of a call to the routine whose address is in the workspace's field of
    the same name."""

    def emit(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        work, result = sig.args[0], context.get_value_type(sig.return_type)
        address = context.get_getattr(work, function.__name__)(
            context, builder, work, values[0], function.__name__
        )
        kind = ir.FunctionType(result, [value.type for value in values])
        return builder.call(builder.inttoptr(address, kind.as_pointer()), values)

    define(function, lambda work, *_: _signature(function, str(work.real)), emit)
    return function


def link(modules: list[ModuleType], dtype: str) -> dict[str, int]:
    """Load these modules' routines, callees first. Returns their addresses by "module.name"."""
    functions = [function for module in modules for function in _routines[module.__name__]]
    with _lock:
        for function in functions:
            if (function, dtype) not in _compiled:
                _compiled[function, dtype] = _compile(function, dtype)
    return {
        f"{f.__module__.rpartition('.')[2]}.{f.__name__}": _compiled[f, dtype].address
        for f in functions
    }


def _compile(function: Any, dtype: str) -> Any:
    # Numba's cache is keyed by name and misses edits in other files, so the name has their hash.
    renamed = FunctionType(function.__code__, function.__globals__)
    renamed.__qualname__ = symbol = _symbol(function, dtype)
    try:
        compiled = cfunc(_signature(function, dtype), cache=True, **OPTIONS)(renamed)
    except RuntimeError:  # no folder for the cache is writable
        compiled = cfunc(_signature(function, dtype), **OPTIONS)(renamed)
    binding.add_symbol(symbol, compiled.address)
    return compiled


def _signature(function: Any, dtype: str) -> Any:
    *arguments, result = (numba_types(dtype)[name] for name in function.__annotations__.values())
    return (types.none if result == types.void else result)(*arguments)


def _symbol(function: Any, dtype: str) -> str:
    module = function.__module__.rpartition(".")[2]
    return f"bpfast_{module}_{function.__name__}_{dtype}_{_source_hash()}"


@cache
def _source_hash() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    sources += [Path(activations.__file__), Path(contract.__file__)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]
