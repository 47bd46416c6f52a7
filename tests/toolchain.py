"""Finds and runs the compilers and other programs that some tests need.

For another target, $BPFAST_TEST_CC and $BPFAST_TEST_CXX stand in for gcc and g++, and
$BPFAST_TEST_EMULATOR runs what they build.
"""

import os
import shutil
import subprocess
import sysconfig
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
SEARCH_PATH = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
STAND_INS = {"gcc": "BPFAST_TEST_CC", "g++": "BPFAST_TEST_CXX"}


def missing(what):
    """Skips, unless BPFAST_TEST_ALL says that everything should be there."""
    (pytest.fail if os.environ.get("BPFAST_TEST_ALL") else pytest.skip)(f"{what} is not installed")


def run(program, *arguments, cwd):
    if program in STAND_INS:
        program, *arguments = *os.environ.get(STAND_INS[program], program).split(), *arguments
    elif Path(program).parent == Path(cwd):
        program, *arguments = (
            *os.environ.get("BPFAST_TEST_EMULATOR", "").split(),
            program,
            *arguments,
        )
    found = shutil.which(program, path=SEARCH_PATH) or missing(program)
    environment = {**os.environ, "PATH": SEARCH_PATH}
    done = subprocess.run(
        [found, *map(str, arguments)], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    return done.stdout


def package(name):
    return import_module(name) if find_spec(name) else missing(name)


def onnx_runner(runtime, path):
    """A function from X to Y, under "onnxruntime" or "cv2"."""
    package("onnx").checker.check_model(path, full_check=True)
    if runtime == "onnxruntime":
        session = package(runtime).InferenceSession(path, providers=["CPUExecutionProvider"])
        return lambda x: session.run(["Y"], {"X": x})[0]
    net = package(runtime).dnn.readNetFromONNX(str(path))

    def forward(x):
        net.setInput(x)
        return net.forward()

    return forward


def library_folder(find):
    """The C++ library is there once pip has installed the package, but not in the source tree."""
    try:
        return find()
    except FileNotFoundError:
        return missing("the C++ library")
