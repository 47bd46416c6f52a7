"""Packs C code as a Functional Mock-up Unit.

This module knows nothing of nets. The code that it wraps is a header ``unit.h``, which defines
a ``Memory`` that begins as zeros, ``unit_outputs``, ``unit_slopes`` and ``unit_advance``. The last
two return the words for a fault, or NULL.
"""

from __future__ import annotations

import hashlib
import io
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple
from uuid import UUID
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from bpfast.export.rendered import Rendered, signed
from bpfast.export.source import template
from bpfast.export.wording import distinct, in_lines, plain_text
from bpfast.utils.errors import Message

try:
    HEADERS = Path(str(files("fmpy") / "c-code"))
except ImportError as error:
    raise ImportError("exporting an FMU needs the fmpy package: pip install fmpy") from error

FMI_3_ENDING = "fmi3"  # of the file's name; more tools import FMI 2, so that is the default
EXPERIMENT_STEPS = 100  # of a sampled unit, if the user names no time to stop
# Without -march=native, since an FMU is passed on to other machines.
FLAGS = ("-std=c99", "-O3", "-shared", "-fPIC", "-fvisibility=hidden")
# By a word of the compiler's target: the standard's name of the system, and a library's suffix.
SYSTEMS = {
    "mingw|windows": ("windows", ".dll"),
    "darwin": ("darwin", ".dylib"),
    "": ("linux", ".so"),
}
# The standard's functions that have nothing to do, in a unit without continuous states or events.
IDLE = [
    "SetDebugLogging",
    "SetupExperiment",
    "EnterInitializationMode",
    "ExitInitializationMode",
    "Terminate",
    "EnterEventMode",
    "EnterContinuousTimeMode",
    "EnterStepMode",
    "SetTime",
    "SetContinuousStates",
    "GetDerivatives",
    "GetContinuousStateDerivatives",
    "GetEventIndicators",
    "GetContinuousStates",
    "GetNominalsOfContinuousStates",
]
OTHER_TYPES = re.compile(r"[GS]et(Integer|Boolean|String|Float32|U?Int\d+|Binary|Clock)")


class Variable(NamedTuple):
    name: str
    description: str
    start: float | None = None  # of an input or a parameter


class Sampling(NamedTuple):
    """Of a unit with memory, which serves only for Co-Simulation and provides no derivatives."""

    interval: float
    parameters: list[Variable]  # the code finds them after the inputs
    direct: list[int]  # the inputs that the outputs follow at once


class Unit(NamedTuple):
    identifier: str
    description: str
    inputs: list[Variable]
    outputs: list[Variable]
    headers: dict[str, bytes]  # by file name
    sampling: Sampling | None = None

    @property
    def settable(self) -> list[Variable]:
        return self.inputs + (self.sampling.parameters if self.sampling else [])


def version_of(stem: str) -> int:
    return 3 if stem.lower().endswith(FMI_3_ENDING) else 2


def package(unit: Unit, version: int) -> Rendered:
    """With its sources, and with a library if there is a C compiler."""
    token = str(UUID(bytes=hashlib.sha256(repr(unit).encode()).digest()[:16]))
    source = f"{unit.identifier}.c"
    sources = unit.headers | {source: _source(unit, version, token).encode()}
    content = {"modelDescription.xml": _xml(_model_description(unit, version, token, source))}
    content |= {f"sources/{name}": text for name, text in sources.items()}
    if version == 3:
        content["sources/buildDescription.xml"] = _xml(_build_description(unit, source))
    compiler, warning = shlex.split(os.environ.get("CC") or "cc"), None
    if shutil.which(compiler[0]):
        folder, suffix = _platform(compiler, version)
        content[f"binaries/{folder}/{unit.identifier}{suffix}"] = _library(
            compiler, sources, source
        )
    else:
        warning = Message(
            f"the C compiler {compiler[0]!r} was not found, so this FMU holds only its sources: "
            "name a compiler in the variable CC, or let the importing tool compile them"
        )
    with ZipFile(archive := io.BytesIO(), "w") as zipped:
        for name, data in content.items():
            entry = ZipInfo(name)  # without today's date, so that one model gives one file
            entry.external_attr = 0o100644 << 16
            zipped.writestr(entry, data, ZIP_DEFLATED)
    return Rendered(signed(archive), warning=warning)


def _source(unit: Unit, version: int, token: str) -> str:
    own = template("instance.c").substitute(
        version=version,
        token=token,
        n_inputs=len(unit.settable),
        n_outputs=len(unit.outputs),
        starts=",\n  ".join(in_lines((repr(v.start) for v in unit.settable), 4)),
        state="FMUstate" if version == 2 else "FMUState",
        deserialize="DeSerialize" if version == 2 else "Deserialize",
        handle="fmi2Component" if version == 2 else "fmi3Instance",
        real="Real" if version == 2 else "Float64",
        and_count="" if version == 2 else ", size_t n_values",
        functions=template(f"fmi{version}.c").template,
    )
    return own + "".join(_other_functions(version, own))


def _other_functions(version: int, defined: str) -> list[str]:
    """An importer looks up every function of the standard, whether the FMU needs it or not."""
    prefix, found = f"fmi{version}", []
    header = (HEADERS / f"{prefix}FunctionTypes.h").read_text("utf-8")
    declared = rf"typedef\s+(\w+)\s+{prefix}(\w+)TYPE\s*\((.*?)\);"
    for result, name, listed in re.findall(declared, header, re.S):
        if f" {prefix}{name}(" in defined:
            continue
        arguments = re.findall(r"(\w+)(?:\[\])?\s*(?:,|$)", listed)
        answer = f'report({arguments[0]}, {prefix}Error, "{prefix}{name} is not supported")'
        if result != f"{prefix}Status":
            answer = "NULL"
        elif name in IDLE:
            answer = f"{prefix}OK"
        elif name.endswith("Status"):
            answer = f"{prefix}Discard"  # the standard's word for a status that is unknown
        elif OTHER_TYPES.fullmatch(name):  # importers ask for empty lists of these
            answer = f"{arguments[2]} ? {answer} : {prefix}OK"
        head = f"{result} {prefix}{name}({' '.join(listed.split())})"
        found.append(f"\n{head} {{\n  return {answer};\n}}\n")
    return found


def _model_description(unit: Unit, version: int, token: str, source: str) -> Element:
    old = version == 2
    root = Element(
        "fmiModelDescription",
        {"guid" if old else "instantiationToken": token},
        fmiVersion=f"{version}.0",
        modelName=unit.identifier,
        description=plain_text(unit.description),
        generationTool="bpfast",
        variableNamingConvention="flat",
    )
    abilities = (
        ["canGetAndSetFMUstate", "canSerializeFMUstate", "canNotUseMemoryManagementFunctions"]
        if old
        else ["canGetAndSetFMUState", "canSerializeFMUState"]
    )
    kinds, experiment = ["CoSimulation"], {"startTime": "0", "stopTime": "1"}
    if unit.sampling:
        step = unit.sampling.interval
        experiment |= {"stopTime": repr(EXPERIMENT_STEPS * step), "stepSize": repr(step)}
    else:
        kinds.insert(0, "ModelExchange")
        abilities += (
            ["providesDirectionalDerivative"]
            if old
            else ["providesDirectionalDerivatives", "providesAdjointDerivatives"]
        )
    for kind in kinds:
        own = abilities + ["canHandleVariableCommunicationStepSize"] * (kind == "CoSimulation")
        interface = SubElement(
            root, kind, dict.fromkeys(own, "true"), modelIdentifier=unit.identifier
        )
        if old:
            SubElement(SubElement(interface, "SourceFiles"), "File", name=source)
    SubElement(root, "DefaultExperiment", experiment)
    root.extend([_variables(unit, old), _structure(unit, old)])
    return root


def _variables(unit: Unit, old: bool) -> Element:
    """A value reference is a place among the inputs, the parameters and then the outputs."""
    inputs, outputs = len(unit.inputs), len(unit.outputs)
    variables = unit.settable + unit.outputs + [Variable("time", "Time")] * (not old)
    causalities = ["input"] * inputs + ["parameter"] * (len(unit.settable) - inputs)
    causalities += ["output"] * outputs + ["independent"]
    # The user's columns keep their names, if a parameter has one of them too.
    order = sorted(range(len(variables)), key=lambda place: causalities[place] == "parameter")
    names = distinct(plain_text(variables[place].name).strip() or "unnamed" for place in order)
    listed = Element("ModelVariables")
    for place, (_, description, start) in enumerate(variables):
        element = SubElement(
            listed,
            "ScalarVariable" if old else "Float64",
            name=names[order.index(place)],
            valueReference=str(place),
            description=plain_text(description),
            causality=causalities[place],
            variability="fixed" if causalities[place] == "parameter" else "continuous",
        )
        typed = SubElement(element, "Real") if old else element
        typed.attrib |= {} if start is None else {"start": repr(start)}
    return listed


def _structure(unit: Unit, old: bool) -> Element:
    """Says what each output follows at once, so that a loop through a delay is not taken for an
    algebraic one. FMI 2 counts the variables from 1 here, and FMI 3 gives their references."""
    inputs, first = len(unit.inputs), len(unit.settable)
    direct = unit.sampling.direct if unit.sampling else range(inputs)
    structure = Element("ModelStructure")
    for tag, known in ("Output", [*direct]), ("InitialUnknown", [*direct, *range(inputs, first)]):
        parent = SubElement(structure, f"{tag}s") if old else structure
        dependencies = " ".join(str(place + old) for place in sorted(known))
        for place in range(first, first + len(unit.outputs)):
            which = {"index" if old else "valueReference": str(place + old)}
            SubElement(parent, "Unknown" if old else tag, which, dependencies=dependencies)
    return structure


def _build_description(unit: Unit, source: str) -> Element:
    root = Element("fmiBuildDescription", fmiVersion="3.0")
    configuration = SubElement(root, "BuildConfiguration", modelIdentifier=unit.identifier)
    SubElement(
        SubElement(configuration, "SourceFileSet", language="C99"), "SourceFile", name=source
    )
    return root


def _xml(root: Element) -> bytes:
    indent(root)
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, "unicode").encode()


def _platform(compiler: list[str], version: int) -> tuple[str, str]:
    """The folder and the suffix of this compiler's libraries, which may be for another system."""
    target = _run([*compiler, "-dumpmachine"])
    system, suffix = next(found for word, found in SYSTEMS.items() if re.search(word, target))
    processor = re.sub("i.86", "x86", target.split("-")[0]).replace("arm64", "aarch64")
    if version == 2:
        return system.replace("windows", "win") + ("64" if "64" in processor else "32"), suffix
    return f"{processor}-{system}", suffix


def _library(compiler: list[str], sources: dict[str, bytes], main: str) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        for file, text in sources.items():
            Path(name, file).write_bytes(text)
        library = Path(name, "library.out")
        _run([*compiler, *FLAGS, f"-I{HEADERS}", str(Path(name, main)), "-o", str(library), "-lm"])
        return library.read_bytes()


def _run(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(f"{command[0]} could not compile the FMU: {done.stderr[-500:].strip()}")
    return done.stdout
