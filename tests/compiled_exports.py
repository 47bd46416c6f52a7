"""Builds a program that calls every routine of an exported model."""

import numpy as np
from toolchain import PROGRAMS, STRICT, run

C, FORTRAN = PROGRAMS / "every_routine.c", PROGRAMS / "every_routine.F90"
NATIVE, TRAPS = ["-O3", "-march=native"], "-ffpe-trap=invalid,zero,overflow"
BUILDS = {
    "c": ["gcc", "-std=c99", *NATIVE, "-Wconversion", "-Wshadow", "-Wdouble-promotion", C, "-lm"],
    "c++": ["g++", "-std=c++11", "-x", "c++", C],
    "fortran": ["gfortran", "-std=f2008", *NATIVE, TRAPS, "net.f90", FORTRAN],
    "fortran, checked": ["gfortran", "-fcheck=all", "-finit-real=snan", TRAPS, "net.f90", FORTRAN],
    "c, fast math": ["gcc", "-Ofast", C, "-lm"],
    "fortran, fast math": ["gfortran", "-Ofast", "net.f90", FORTRAN],
}


def build_program(build, model, folder, dtype="float64"):
    """It is returned as a function from rows to a record of results for each."""
    path = folder / ("net.f90" if "fortran" in build else "net.h")
    model.export(path, dtype=dtype)
    text = path.read_text("utf-8")
    marks = {"CLASSIFIER": "classify", "INTERVAL": "predict_interval", "CURVE": "curve_interval"}
    flags = [f"-D{mark}" for mark, routine in marks.items() if f"net_{routine}(" in text]
    flags += ["-DSINGLE"] * (dtype == "float32")
    run(*BUILDS[build], *STRICT, *flags, "-I.", "-o", "program.exe", cwd=folder)
    n, m = len(model.inputs), len(model.outputs)
    values = "batch y y_of_jacobian y_with y_of_jacobian_with spread"
    record = [(name, dtype, (m,)) for name in values.split()] + [("intervals", dtype, (4, m))]
    record += [("dy_dx", dtype, (m, n)), ("dy_dx_with", dtype, (m, n))]
    record += [("outside", dtype), ("label", dtype), ("novelty", dtype)]

    def program(x, parameters=model.parameters, level=0.9):
        np.hstack([level, parameters, np.ravel(x)]).astype(dtype).tofile(folder / "rows.bin")
        run(str(folder / "program.exe"), cwd=folder)  # which fails on a floating-point exception
        return np.fromfile(folder / "results.bin", record)

    return program
