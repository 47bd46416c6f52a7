"""The code in the README and the docs runs, and their links lead somewhere.

Not run: the commands that install, test or benchmark bpfast, and the calls to MATLAB's toolbox.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from clusters import dask_client, run_under_mpi
from toolchain import library_folder, run

import bpfast

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
README, TUTORIAL = ROOT / "README.md", DOCS / "tutorial.md"
SIMULATION = DOCS / "system-simulation.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_python(code, folder):
    (folder / "page.py").write_text(code, "utf-8")
    command = [sys.executable, "page.py"]
    return subprocess.check_output(command, cwd=folder, timeout=300, text=True)


def save_block(page, language, path):
    [code] = blocks(page, language)
    path.write_text(code, "utf-8")


def numbers(printed):
    return [float(word) for word in printed.split()]


def python_of(page):
    return "\n".join(blocks(page, "python"))


def held_out_errors(printed):
    """Those of the network, the mean and the linear model."""
    return [float(figure) for figure in re.findall(r"held-out RMSE (\S+),", printed)]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if python_of(page) and page not in (README, TUTORIAL, SIMULATION)],
    ids=lambda page: page.name,
)
def test_python_runs(page, tmp_path):
    run_python(python_of(page), tmp_path)


def test_the_readme_runs_and_its_nets_win(tmp_path):
    printed = run_python(python_of(README), tmp_path)
    network, _, linear = held_out_errors(printed)
    quoted = re.search(
        r"RMSE of (\S+), where a linear model has (\S+)\.", README.read_text("utf-8")
    )
    assert network < 3 * float(quoted[1])  # another processor's rounding leads to other nets
    assert linear == pytest.approx(float(quoted[2]), rel=0.1)
    assert "friction_predict" in (tmp_path / "friction.f90").read_text("utf-8")
    assert all(len(net.layers) == 1 for net in bpfast.load(tmp_path / "steel.json").members)


def test_the_tutorial_from_table_to_fortran(tmp_path):
    printed = run_python(python_of(TUTORIAL), tmp_path)
    *_, shown_errors, shown_answer = blocks(TUTORIAL, "text")
    (network, *baselines), (quoted, *theirs) = map(held_out_errors, (printed, shown_errors))
    assert network < 3 * quoted
    assert baselines == pytest.approx(theirs, rel=0.01)
    assert all((tmp_path / name).stat().st_size for name in ("tutorial.png", "reactor.html"))
    in_python, solved = map(numbers, printed.splitlines()[-2:])
    assert in_python == pytest.approx(solved, abs=1)  # minutes, and percentage points
    assert in_python == pytest.approx(numbers(shown_answer), abs=1)

    run("gfortran", "--version", cwd=tmp_path)
    save_block(TUTORIAL, "fortran", tmp_path / "main.f90")
    [command] = blocks(TUTORIAL, "sh")
    assert numbers(run("sh", "-ec", command, cwd=tmp_path)) == pytest.approx(in_python, abs=1e-6)


def test_bpfast_commands_run_and_write_their_files(tmp_path):
    heat, flow, noise = np.random.default_rng(0).uniform(1, 2, (3, 30))
    runs = pd.DataFrame({"heat": heat, "flow": flow, "yield": heat / flow + noise / 20})
    runs.to_csv(tmp_path / "runs.csv", index=False)
    runs.to_excel(tmp_path / "runs.xlsx", index=False)
    runs.rename(columns={"yield": "temperature"}).to_excel(tmp_path / "heats.xlsx", index=False)
    runs[["flow", "heat"]].to_csv(tmp_path / "new.csv", index=False)
    months = pd.date_range("2020-01-01", periods=30, freq="MS", name="month")
    pd.DataFrame({"north": heat, "south": flow}, months).to_csv(tmp_path / "sales.csv")
    (tmp_path / "steel.csv").write_bytes((ROOT / "src/bpfast/datasets/steel.csv").read_bytes())

    lines = re.findall(r"`(bpfast fit \S+ --.+?)`", README.read_text("utf-8"))
    lines += "".join(blocks(DOCS / "command-line.md", "sh")).replace("\\\n", "").splitlines()
    for line in lines:
        written = [tmp_path / name for name in re.findall(r"--(?:out|report) (\S+)", line)]
        for path in written:
            path.unlink(missing_ok=True)
        run(sys.executable, "-m", *shlex.split(line), cwd=tmp_path)
        assert all(path.stat().st_size for path in written), line
    assert "reactor_predict" in (tmp_path / "reactor.h").read_text("utf-8")


@pytest.fixture
def value_and_slope(tmp_path, monkeypatch):
    """Writes the export page's files, and gives Python's answer to what its programs print."""
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(blocks(DOCS / "export.md", "python")[0], names)
    model, row = names["model"], names["X"][0]
    return pytest.approx([model.predict(row), model.jacobian(row)[0, 2]], abs=1e-6)


@pytest.mark.parametrize(
    ("language", "source", "compiler"),
    [("c", "main.c", "gcc"), ("fortran", "main.f90", "gfortran")],
)
def test_programs_that_call_an_export(language, source, compiler, value_and_slope, tmp_path):
    page = DOCS / "export.md"
    run(compiler, "--version", cwd=tmp_path)
    save_block(page, language, tmp_path / source)
    [command] = re.findall(rf"^{compiler} .*", "".join(blocks(page, "sh")), re.M)
    assert numbers(run("sh", "-c", command, cwd=tmp_path)) == value_and_slope


def test_octave_calls_an_export(value_and_slope, tmp_path):
    save_block(DOCS / "export.md", "matlab", tmp_path / "main.m")
    printed = run("octave", "--no-gui", "--norc", "--no-history", "-q", "main.m", cwd=tmp_path)
    assert numbers(printed) == value_and_slope


@pytest.mark.parametrize("tool", ["cmake", "g++"])
def test_the_cpp_program_learns_its_rows(tool, tmp_path):
    page = DOCS / "cpp-library.md"
    library_folder(bpfast.get_include)
    for program in ("g++", tool):
        run(program, "--version", cwd=tmp_path)
    run_python(python_of(page), tmp_path)
    save_block(page, "cpp", tmp_path / "main.cpp")
    save_block(page, "cmake", tmp_path / "CMakeLists.txt")
    [commands] = [block for block in blocks(page, "sh") if block.startswith(tool)]
    printed = run("sh", "-ec", commands, cwd=tmp_path)
    assert float(printed.split()[-1]) == pytest.approx(1540, abs=1)


def swapped(code, old, new):
    assert old in code
    return code.replace(old, new)


def cluster_example(package):
    [code] = [block for block in blocks(DOCS / "clusters.md", "py") if package in block]
    return swapped(code, "n_starts=5000", "n_starts=40")


def assert_is_the_local_model(path):
    X, y = bpfast.datasets.steel()
    local = bpfast.train_restarts(X, y, n_starts=40, method="lm")
    np.testing.assert_array_equal(bpfast.load(path).predict(X), local.predict(X))


def test_the_dask_example_on_two_local_workers(tmp_path):
    code = swapped(cluster_example("distributed"), "workers(64)", "workers(2)")
    with dask_client(2) as client:
        run_python(swapped(code, "tcp://scheduler:8786", client.scheduler.address), tmp_path)
    assert_is_the_local_model(tmp_path / "steel.json")


def test_the_mpi_example_on_two_local_workers(tmp_path, monkeypatch):
    [command] = blocks(DOCS / "clusters.md", "sh")
    assert re.match(r"mpiexec -n \d+ python -m mpi4py.futures train.py\s", command)  # as run below
    monkeypatch.chdir(tmp_path)
    Path("train.py").write_text(cluster_example("mpi4py"), "utf-8")
    run_under_mpi(2, "train.py")
    assert_is_the_local_model("steel.json")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name} has no #{anchor}"


def test_a_system_is_stepped_from_c(tmp_path):
    printed = run_python(python_of(SIMULATION) + "print(system.simulate([0.5] * 50)[-1])", tmp_path)
    save_block(SIMULATION, "c", tmp_path / "main.c")
    run("gcc", "main.c", "-o", "main", "-lm", cwd=tmp_path)
    assert numbers(run(tmp_path / "main", cwd=tmp_path)) == pytest.approx(
        numbers(printed.splitlines()[-1])
    )
