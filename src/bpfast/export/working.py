"""The sheets on which a workbook works out its results.

A working sheet has a row of labels, a row for the calculator, and then one for each of the many
rows. The first sheet begins with whether the row is used, the number of its first unusable input,
and the inputs as the model takes them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bpfast.data.columns import Variable
from bpfast.export.cells import number_format, write_formula, write_value
from bpfast.export.graph import Argument, Node
from bpfast.export.intervals import interval, why_no_intervals
from bpfast.export.samples import example_row
from bpfast.export.spreadsheet import NUMBERS, ROW, WORKING, Place, Spreadsheet, Step, Term
from bpfast.export.wording import output_labels
from bpfast.model.model import Model

LEVEL = 0.9  # of the intervals, until the user types another
INSIDE, OUTSIDE = "Within the data", "Outside the data"
UNUSABLE = '"wrong"'  # in the place of an input that is missing, or is no number or known level
USED, FIRST_WRONG, READY = (Place(WORKING, column) for column in range(3))
Reader = Callable[[Place], str]  # how a sheet refers to a working cell of its own sample


class Input(NamedTuple):
    label: str
    example: float | str
    optional: bool
    range: tuple[float, float]
    levels: str | None  # the cells that list them


class Result(NamedTuple):
    label: str
    example: float | str
    formula: Callable[[Reader], str]
    number_format: str = "General"
    bounds: Sequence[Result] = ()


class Working:
    def __init__(self, model: Model, level_cell: Place) -> None:
        self._model, self._example = model, example_row(model)
        self._code = code = Spreadsheet(model, self._example, READY.column + 1)
        cell = level_cell.cells()
        self._has_level = f"AND({cell}>0,{cell}<1)"  # an empty cell would count as zero
        self.level = None if why_no_intervals(model) else Argument("level", 1)
        nodes = {"prediction": code.arithmetic.value, "novelty": code.arithmetic.novelty.value}
        given: dict[Node, Term] = {}
        if self.level:
            nodes |= interval(code.arithmetic, self.level)._asdict()
            given[self.level] = Term.at(level_cell, np.full((1, 1, 1), LEVEL))
        self._terms = code.results(nodes | ({"refused": code.faults} if code.faults else {}), given)
        self.inputs = list(map(self._input, model.inputs.variables))
        self.outputs = list(map(self._output, range(len(model.outputs)), output_labels(model)))
        if model.classes is not None:
            self.outputs.insert(0, self._likeliest(list(map(str, model.classes))))
        self.novelty = self._result("novelty", "novelty", 0, "0.00")
        self.status = Result(
            "status", OUTSIDE if float(self.novelty.example) > 1 else INSIDE, self._status
        )
        self.width = sum(code.widths.values())

    def is_alarm(self, status: str) -> str:
        return f'{status}<>"{INSIDE}"'

    def write(self, book: Any, typed: list[str], listed: str, count: int) -> None:
        """``typed`` are the calculator's input cells, and ``listed`` is a pattern for those of
        the many rows. It takes an input's number from 1, or 0 for them all."""
        sheets = {name: book.add_worksheet(name) for name in (*self._code.widths, NUMBERS)}
        for sheet in sheets.values():
            sheet.set_tab_color("#A6A6A6")
        write_value(sheets[NUMBERS], 0, 0, "The model's constants. Please do not change them.")
        self._write_inputs(sheets[WORKING], typed, listed, count)
        for step in self._code.steps:
            sheet, (_, column, row) = sheets[step.place.sheet], step.place
            if row is not None:
                write_value(sheet, row, 0, step.label)
                _write_step(sheet, row, step, step.formula)
                continue
            write_value(sheet, 0, column, step.label)
            for row in range(1, count + 2):
                text = f"IF({READY.cells()}=1,{step.formula},0)".replace(ROW, str(row + 1))
                _write_step(sheet, row, step, text, has_example=row <= 2)

    def _write_inputs(self, sheet: Any, typed: list[str], listed: str, count: int) -> None:
        inputs, x = self._model.inputs, self._code.x
        owners = {c: variable.name for variable in inputs.variables for c in variable.columns}
        labels = ["used", "first wrong input", "ready", *(owners[c] for c in range(len(inputs)))]
        for column, label in enumerate(labels):
            write_value(sheet, 0, column, label)
        examples = [1, 0, 1, *self._example]
        used = f"1*(COUNTBLANK({listed.format(0)})<{len(typed)})"
        others = [listed.format(number + 1) for number in range(len(typed))]
        for cells, in_use, rows in ((typed, "1", [1]), (others, used, range(2, count + 2))):
            texts = [in_use, f"IFERROR(MATCH({UNUSABLE},{x.cells(len(inputs))},0),0)"]
            texts += [f"{USED.cells()}*({FIRST_WRONG.cells()}=0)", *self._readings(cells)]
            for row in rows:
                for column, text in enumerate(texts):
                    value = examples[column] if row <= 2 else 0
                    write_formula(sheet, row, column, text.replace(ROW, str(row + 1)), value)

    def _readings(self, cells: list[str]) -> list[str]:
        """For each of the model's inputs: a number, an empty text for a gap, or ``UNUSABLE``."""
        texts = {}
        for variable, own, cell in zip(
            self._model.inputs.variables, self.inputs, cells, strict=True
        ):
            gap = '""' if own.optional else UNUSABLE
            for number, column in enumerate(variable.columns, 1):
                known, value = f"ISNUMBER({cell})", cell
                if own.levels:
                    known = f"IFERROR(SUMPRODUCT(1*EXACT({cell},{own.levels})),0)"
                    value = f"1*EXACT({cell},INDEX({own.levels},{number}))"
                    if variable.embedding is not None:
                        table = self._code.table("embedding", variable.embedding[:, [number - 1]])
                        value = f"SUMPRODUCT(1*EXACT({cell},{own.levels}),{table})"
                    known = known if number == 1 else "TRUE"  # one of them is enough to tell
                text = f"IF(COUNTBLANK({cell})=1,{gap},IF({known},{value},{UNUSABLE}))"
                texts[column] = f"IF({USED.cells()}=1,{text},0)"
        return [texts[column] for column in sorted(texts)]

    def _input(self, variable: Variable) -> Input:
        inputs, first = self._model.inputs, variable.columns[0]
        example, levels = self._example[first], None
        if variable.levels:
            example = variable.levels[variable.places(self._example[None, variable.columns])[0]]
            levels = self._code.table("levels", np.array(variable.levels, object)[:, None])
        optional = bool(self._code.domain.gaps[first])
        return Input(
            variable.name, example, optional, (inputs.low[first], inputs.high[first]), levels
        )

    def _output(self, place: int, label: str) -> Result:
        outputs = self._model.outputs
        digits = number_format(outputs.low[place], outputs.high[place])
        digits = digits if outputs.classes is None else "0.0%"
        ends = ["low", "high"] * bool(self.level)
        bounds = [self._bound(self._result(f"{label}_{end}", end, place, digits)) for end in ends]
        return self._result(label, "prediction", place, digits)._replace(bounds=bounds)

    def _bound(self, end: Result) -> Result:
        return end._replace(formula=lambda read: f'IF({self._has_level},{end.formula(read)},"")')

    def _result(self, label: str, name: str, place: int, digits: str) -> Result:
        cell, example = self._cell(name, place), self._terms[name].values.flat[place]
        return Result(label, example, lambda read: self._if_known(read, read(cell)), digits)

    def _likeliest(self, classes: list[str]) -> Result:
        names = self._code.table("classes", np.array(classes, object)[:, None])
        first, last = (self._cell("prediction", place) for place in (0, len(classes) - 1))

        def formula(read: Reader) -> str:
            cells = f"{read(first)}:{read(last)}"
            return self._if_known(read, f"INDEX({names},MATCH(MAX({cells}),{cells},0))")

        label = self._model.provenance.get("table", {}).get("targets", ["class"])[0]
        return Result(str(label), classes[self._terms["prediction"].values.argmax()], formula)

    def _cell(self, name: str, place: int = 0) -> Place:
        first = self._terms[name].place
        assert first is not None
        return first.after(place)

    def _if_known(self, read: Reader, text: str) -> str:
        if "refused" in self._terms:
            text = f'IF({read(self._cell("refused"))}>0,"",{text})'
        return f'IF({read(READY)}=1,{text},"")'

    def _status(self, read: Reader) -> str:
        text = f'IF({read(self._cell("novelty"))}>1,"{OUTSIDE}","{INSIDE}")'
        if "refused" in self._terms:
            reason = (
                "An input must be positive"
                if self._code.domain.positive.any()
                else "Check the inputs"
            )
            text = f'IF({read(self._cell("refused"))}>0,"{reason}",{text})'
        labels = self._code.x._replace(row=0).cells(len(self._example))
        text = f'IF({read(READY)}=1,{text},"Check "&INDEX({labels},1,{read(FIRST_WRONG)}))'
        return f'IF({read(USED)}=1,{text},"")'


def _write_step(
    sheet: Any, row: int, step: Step, formula: str | None, has_example: bool = True
) -> None:
    """An unused row's cells are zero, as XlsxWriter leaves them."""
    column, values = step.place.column, step.values
    if formula:
        first = float(values.flat[0]) if has_example else 0
        sheet.write_array_formula(row, column, row, column + values.size - 1, formula, None, first)
    for (down, across), value in np.ndenumerate(values) if has_example else ():
        if across or not formula:
            write_value(sheet, row + down, column + across, value)
