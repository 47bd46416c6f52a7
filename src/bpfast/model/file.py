"""The model file. docs/model-file.md defines it."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bpfast.data.categories import Category
from bpfast.data.columns import Columns
from bpfast.data.encoding import TRANSFORM_NAMES, Encoding
from bpfast.kernels.activations import HIDDEN_ACTIVATIONS, OUTPUT_ACTIVATIONS, Activation
from bpfast.kernels.contract import Net, Shape
from bpfast.model.deferred import resolved
from bpfast.model.file_uncertainty import part_entry, read_domain, read_uncertainty
from bpfast.model.json_fields import Field
from bpfast.model.json_values import decode, decode_labels, encode, encode_labels
from bpfast.model.member import Member, distinct_encodings
from bpfast.model.migrations import MIGRATIONS
from bpfast.model.model import Model
from bpfast.model.uncertainty import Posterior
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError
from bpfast.utils.files import FilePath, write_atomically
from bpfast.utils.limits import GB, require_at_most

FORMAT, VERSION = "bpfast-model", 3
OTHER_FORMATS = {
    "bpfast-system": "a dynamic system, which simulate runs",
    "bpfast-forecaster": "a forecaster, which forecast runs",
}
MAX_BYTES = GB
BYTES_PER_NUMBER = 22
# Those of ``export``, and their kin: JSON under such a name could only replace a source file.
CODE_SUFFIXES = (".h", ".f90", ".onnx", ".m", ".fmu", ".xlsx", ".hpp", ".c", ".cpp", ".f", ".py")
ABSENT = {"lower": -np.inf, "upper": np.inf, "fill": np.nan}  # what null stands for in a feature


def save(model: Model, path: FilePath) -> None:
    name = os.fspath(path)
    if Path(name).suffix.lower() in CODE_SUFFIXES:
        raise InputError(
            f"save writes JSON, which {name} should not hold: name a .json file, "
            "or call model.export for .h, .f90, .onnx, .m, .fmu or .xlsx"
        )
    too_large = partial(
        require_at_most,
        f"{name} would take about",
        most=MAX_BYTES,
        unit="bytes",
        advice="use fewer weights, or pickle the model",
    )
    size = model.uncertainty.size if model.uncertainty else 0
    too_large(BYTES_PER_NUMBER * (model.n_weights + size))
    uncertainty, domain = resolved(model.uncertainty), resolved(model.domain)
    posterior = [uncertainty.member] if isinstance(uncertainty, Posterior) else []
    encodings = distinct_encodings([*model.committee, *posterior])[0]
    member_entry = partial(_member_entry, encodings=encodings)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "inputs": _columns_entry(model.inputs),
        "outputs": _columns_entry(model.outputs) | _scaling_entry(model.target_encoding),
        "floor": None if model.outputs.floor is None else _finite_or_null(model.outputs.floor),
        "fractions": list(map(int, model.outputs.fractions)),
        "flat_output": bool(model.outputs.flat),
        "classes": None if model.classes is None else encode_labels(model.classes),
        "categories": [_category_entry(category, model.inputs) for category in model.categories],
        "provenance": encode(model.provenance),
        "encodings": list(map(_encoding_entry, encodings)),
        "members": list(map(member_entry, model.committee)),
        "uncertainty": part_entry(uncertainty, member_entry),
        "domain": part_entry(domain, member_entry),
    }
    lines = (f' "{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items())
    content = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
    too_large(len(content))
    write_atomically(path, content)


def load(path: FilePath) -> Model:
    """Read a model that any release of bpfast has saved. Nothing in the file is executed.

    Parameters
    ----------
    path : str or Path
        A file written by ``Model.save`` or by ``bpfast fit --out``.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If the file is cut short, foreign, inconsistent, or from a newer release.

    Examples
    --------
    >>> import bpfast
    >>> bpfast.Model.from_layers([([[2.0]], [1.0])]).save("line.json")
    >>> float(bpfast.load("line.json").predict(3.0))
    7.0
    """
    name = os.fspath(path)
    require_at_most(f"{name} has", os.path.getsize(path), MAX_BYTES, "bytes")
    if Path(path).is_char_device():
        raise InputError(f"{name} is not a bpfast model file: it is a device")
    content = Path(path).read_bytes()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in content[:200]:
            raise InputError(f"{name} is cut short or damaged: {error}") from None
        cause = "it is not JSON, or is cut short" if content.strip() else "it is empty"
        raise InputError(f"{name} is not a bpfast model file: {cause}") from None
    kind = document.get("format") if isinstance(document, dict) else None
    if isinstance(kind, str) and kind in OTHER_FORMATS:
        raise InputError(f"{name} holds {OTHER_FORMATS[kind]}, and not a model of a table")
    if kind != FORMAT:
        raise InputError(f'{name} is not a bpfast model file: it lacks "format": "{FORMAT}"')
    try:
        root = Field(document)
        version = root["version"].count()
        for earlier in range(version, VERSION):
            root = MIGRATIONS[earlier](root)
        if version <= VERSION:
            return _read_model(root)
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{name} is not a valid model file: {error}") from None
    raise InputError(
        f"{name} has the newer format version {version}, and this bpfast reads up to version "
        f"{VERSION}: upgrade bpfast"
    )


def _read_model(root: Field) -> Model:
    inputs, outputs = _read_columns(root["inputs"]), _read_columns(root["outputs"])
    targets = _read_scaling(root["outputs"], len(outputs))
    encodings = [_read_encoding(entry, inputs) for entry in root["encodings"].entries()]
    read_member = partial(_read_member, encodings=encodings, count=len(outputs))
    members = tuple(map(read_member, root["members"].entries()))
    served = {output for member in members for output in member.outputs}
    root["members"].require(members, "hold at least one net")
    root["members"].require(len(served) == len(outputs), "serve every output")
    classes = root["classes"].unless_null(lambda field: _read_classes(field, len(outputs)))
    root["classes"].require(
        all((m.net.shape.output == Activation.softmax) == (classes is not None) for m in members),
        "be given if the nets' output is softmax, and only then",
    )
    if classes is not None:
        root["outputs"].require(
            not (targets.has_transforms or targets.offset.any() or (targets.scale != 1).any()),
            "be unscaled in a classifier",
        )
        whole = all(len(member.outputs) == len(classes) for member in members)
        root["members"].require(whole, "each serve every class")
    floor = root["floor"].unless_null(lambda field: field.numbers(len(outputs), null=-np.inf))
    fractions = _read_fractions(root["fractions"], targets, floor)
    flat = root["flat_output"].of_kind(bool)
    root["flat_output"].require(not flat or len(outputs) == 1, "be false with several outputs")
    root["provenance"].of_kind(dict)
    return Model(
        members,
        _with_categories(inputs, root["categories"]),
        replace(outputs, classes=classes, flat=flat, floor=floor, fractions=fractions),
        targets,
        root["uncertainty"].unless_null(
            lambda f: read_uncertainty(f, read_member, len(inputs), len(outputs))
        ),
        root["provenance"].converted(lambda value: dict(decode(value))),
        root["domain"].unless_null(lambda field: read_domain(field, len(inputs))),
    )


def _read_fractions(field: Field, targets: Encoding, floor: Array | None) -> tuple[int, ...]:
    fractions = tuple(entry.index(len(targets)) for entry in field.entries())
    field.require(list(fractions) == sorted(set(fractions)), "ascend")
    positive = not fractions or (floor is not None and (floor[list(fractions)] > 0).all())
    field.require(positive, "each have a positive floor")
    return fractions


def _finite_or_null(values: Array) -> list[float | None]:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def _columns_entry(columns: Columns) -> dict[str, Any]:
    low, high = _finite_or_null(columns.low), _finite_or_null(columns.high)
    return {
        "names": columns.names,
        "low": low,
        "high": high,
        "gaps": columns.gaps.tolist(),
        "codes": columns.codes,
    }


def _read_columns(field: Field) -> Columns:
    gaps = [entry.of_kind(bool) for entry in field["gaps"].entries()]
    field.require(gaps, "have at least one column")
    codes = [entry.entries(2) for entry in field["codes"].entries()]
    columns = Columns(
        field["names"].unless_null(lambda names: names.texts(len(gaps))),
        field["low"].numbers(len(gaps), null=-np.inf),
        field["high"].numbers(len(gaps), null=np.inf),
        np.array(gaps),
        codes=tuple((column.index(len(gaps)), float(value.numbers())) for column, value in codes),
    )
    field["low"].require((columns.low <= columns.high).all(), "not exceed high")
    return columns


def _scaling_entry(encoding: Encoding) -> dict[str, Any]:
    offset, scale = encoding.offset.tolist(), encoding.scale.tolist()
    return {
        "transforms": encoding.transforms,
        "units": encoding.features["unit"].tolist(),
        "offset": offset,
        "scale": scale,
    }


def _read_scaling(field: Field, count: int) -> Encoding:
    entries, scale = field["transforms"].entries(count), field["scale"].numbers(count)
    field["scale"].require((scale > 0).all(), "be positive")
    transforms = tuple(e.unless_null(lambda word: word.word(TRANSFORM_NAMES)) for e in entries)
    units = field["units"].numbers(count)
    usable = np.where(list(map(bool, transforms)), units > 0, units == 1)
    field["units"].require(usable.all(), "be positive, and 1 without a transform")
    return Encoding.affine(field["offset"].numbers(count), scale, transforms, units)


def _encoding_entry(encoding: Encoding) -> dict[str, Any]:
    optional = {key: _finite_or_null(encoding.features[key]) for key in ABSENT}
    return {"sources": encoding.source.tolist(), **_scaling_entry(encoding), **optional}


def _read_encoding(field: Field, inputs: Columns) -> Encoding:
    sources = [entry.index(len(inputs)) for entry in field["sources"].entries()]
    features = _read_scaling(field, len(sources)).features
    features["source"] = sources
    for key, absent in ABSENT.items():
        features[key] = field[key].numbers(len(sources), null=absent)
    field["lower"].require((features["lower"] <= features["upper"]).all(), "not exceed upper")
    filled = np.isfinite(features["fill"]) == inputs.gaps[features["source"]]
    field["fill"].require(filled.all(), "be given for the inputs that have gaps, and only for them")
    return Encoding(features)


def _member_entry(member: Member, encodings: list[Encoding]) -> dict[str, Any]:
    shape, weights = member.net
    return {
        "encoding": encodings.index(member.encoding),
        "outputs": list(map(int, member.outputs)),
        "shares": member.shares,
        "sizes": list(map(int, shape.sizes)),
        "activation": shape.activation.name,
        "output": shape.output.name,
        "direct": bool(shape.direct),
        "weights": weights.tolist(),
    }


def _read_member(field: Field, encodings: list[Encoding], count: int) -> Member:
    encoding = encodings[field["encoding"].index(len(encodings))]
    outputs = tuple(entry.index(count) for entry in field["outputs"].entries())
    field["outputs"].require(list(outputs) == sorted(set(outputs)), "ascend")
    shares = tuple(field["shares"].numbers(len(outputs)).tolist())
    usable = all(1e-100 < share < 1e100 for share in shares)  # no share of a mean rounds to zero
    field["shares"].require(usable, "lie between 1e-100 and 1e100")
    sizes = tuple(entry.count() for entry in field["sizes"].entries())
    field["sizes"].require(
        len(sizes) > 1 and (sizes[0], sizes[-1]) == (len(encoding), len(outputs)),
        f"run from the {len(encoding)} inputs to the {len(outputs)} outputs",
    )
    shape = Shape(
        sizes,
        Activation[field["activation"].word((*HIDDEN_ACTIVATIONS, "linear"))],
        Activation[field["output"].word(OUTPUT_ACTIVATIONS)],
        field["direct"].of_kind(bool),
    )
    field["direct"].require(len(sizes) > 2 or not shape.direct, "be false without a hidden layer")
    return Member(Net(shape, field["weights"].numbers(shape.weights)), encoding, outputs, shares)


def _read_classes(field: Field, count: int) -> Array:
    dtype, labels = field["dtype"].of_kind(str), field["labels"]
    labels.entries(count)
    classes = labels.converted(lambda values: decode_labels(dtype, values))
    distinct = labels.converted(lambda _: set(classes.tolist()))
    labels.require(len(distinct) == count, "differ from one another")
    return classes


def _category_entry(category: Category, inputs: Columns) -> dict[str, Any]:
    table = inputs.embeddings.get(category.name)
    return category._asdict() | ({} if table is None else {"embedding": table.tolist()})


def _with_categories(inputs: Columns, field: Field) -> Columns:
    names, categories, embeddings = inputs.names or (), [], {}
    embedded: tuple[str, ...] = ()
    for entry in field.entries():
        category = Category(entry["name"].of_kind(str), entry["levels"].texts())
        categories.append(category)
        if "embedding" in entry.value and category.levels:
            count = len(category.levels)
            width = max(len(entry["embedding"].entries(count)[0].entries()), 1)
            embeddings[category.name] = table = entry["embedding"].numbers(count, width)
            embedded += category.names_under(table)
        else:
            entry.require(
                category.levels and set(category.input_names) <= set(names),
                "have an input named name=level for each of its levels",
            )
    field.require(
        names[len(names) - len(embedded) :] == embedded,
        "have the last inputs, named name#1 and so on, for the columns of their embeddings",
    )
    return replace(inputs, categories=tuple(categories), embeddings=embeddings)
