"""A model as an Excel workbook of live formulas: a calculator, and a sheet for many rows."""

from __future__ import annotations

import io
from datetime import datetime
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from bpfast.export.cells import defined_name, number_format, write_formula, write_value
from bpfast.export.intervals import why_no_intervals
from bpfast.export.rendered import Rendered, signed
from bpfast.export.spreadsheet import Place
from bpfast.export.wording import distinct, own_errors
from bpfast.export.working import LEVEL, OUTSIDE, Input, Result, Working
from bpfast.model.model import Model

CALCULATOR, ROWS = "Calculator", "Rows"
# Every row of the sheet for many rows has its working cells in the file, used or not.
MIN_ROWS, MAX_ROWS, MAX_WORKING_CELLS = 20, 1000, 300_000
FIRST_INPUT_ROW = 4
STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "title": {"bold": True, "font_size": 16},
    "remark": {"font_color": "#595959"},
    "heading": {"bold": True, "font_color": "white", "bg_color": "#1F3864"},
    "input": {"bg_color": "#FFF9DB", "border": 1, "border_color": "#BFBFBF", "align": "right"},
    "result": {"bg_color": "#E8F0FA", "align": "right"},
    "alarm": {"font_color": "#C00000", "bold": True},
}


def render(model: Model, stem: str) -> Rendered:
    archive = io.BytesIO()
    with xlsxwriter.Workbook(archive, {"in_memory": True}) as book:
        # Without today's date, one model gives one file.
        book.set_properties({"comments": "Written by bpfast", "created": datetime(2000, 1, 1)})
        _Writer(book, model).write(stem)
    return Rendered(signed(archive))


class _Writer:
    def __init__(self, book: Any, model: Model) -> None:
        self._book, self._model, self._styles = book, model, dict[str, Any]()
        self._calculator, self._rows = map(book.add_worksheet, (CALCULATOR, ROWS))
        self._level_row = FIRST_INPUT_ROW + len(model.inputs.variables)
        self._working = Working(model, Place(CALCULATOR, 1, self._level_row))
        self._count = min(
            max(MAX_WORKING_CELLS // self._working.width // 50 * 50, MIN_ROWS), MAX_ROWS
        )
        self._labels = [each.label for each in self._working.inputs]
        self._labels += [each.label for each in self._working.outputs]
        self._names: list[tuple[str, int, int]] = []  # with their places in the calculator

    def write(self, title: str) -> None:
        sheet, inputs = self._calculator, self._working.inputs
        write_value(sheet, 0, 0, title, self._style("title"))
        self._remarks(1, "Type into the yellow cells. For many cases at once, use the sheet Rows.")
        self._heading(FIRST_INPUT_ROW - 1, "Input", "Value", "Data from", "Data to", "")
        for row, variable in enumerate(inputs, FIRST_INPUT_ROW):
            self._input(row, variable)
        row = self._results(self._level_row + (self._working.level is not None) + 1)
        self._remarks(row + 1, *self._notes())
        self._define_names()
        longest = max(map(len, self._labels))
        sheet.set_column(0, 0, np.clip(longest + 3, 24, 60))
        sheet.set_column(1, 3, 16)
        sheet.set_column(4, 4, 34)
        sheet.hide_gridlines(2)
        sheet.fit_to_pages(1, 0)
        self._many_rows()

        last = xl_col_to_name(len(inputs) - 1)
        typed = [Place(CALCULATOR, 1, FIRST_INPUT_ROW + k).cells() for k in range(len(inputs))]
        # By INDEX, so that sorting, cutting or deleting rows there breaks no formula.
        listed = f"INDEX({ROWS}!$A:${last},ROW()-1,{{}})"
        self._working.write(self._book, typed, listed, self._count)

    def _input(self, row: int, variable: Input) -> None:
        sheet = self._calculator
        write_value(sheet, row, 0, variable.label)
        write_value(sheet, row, 1, variable.example, self._input_style(variable))
        self._validate(sheet, variable, row, 1, row)
        self._names.append((variable.label, row, 1))
        hint = "may be left empty" * variable.optional
        if variable.levels:
            hint = "choose from the list" + ", or leave empty" * variable.optional
        if variable.levels or not np.isfinite(variable.range).all():
            write_value(sheet, row, 4, hint, self._style("remark", indent=1))
            return
        style = self._style("remark", num_format=number_format(*variable.range))
        for column, end in enumerate(variable.range, 2):
            write_value(sheet, row, column, end, style)
        outside = "AND(ISNUMBER(B{0}),OR(B{0}<C{0},B{0}>D{0}))".format(row + 1)
        text = f'IF({outside},"outside the range of the data","{hint}")'
        write_formula(sheet, row, 4, text, hint, self._style("remark", indent=1))
        self._alarm(sheet, (row, 4, row, 4), outside)

    def _results(self, row: int) -> int:
        """Returns the row after them."""
        sheet, working = self._calculator, self._working
        ends = ["Low", "High"] if working.level else ["", ""]
        self._heading(row, "Result", "Prediction", *ends, "")
        for output in [*working.outputs, working.novelty]:
            row += 1
            label = "Novelty (1 at the data's edge)" if output is working.novelty else output.label
            write_value(
                sheet, row, 0, label, self._style("plain", bold=output is not working.novelty)
            )
            for column, result in enumerate([output, *output.bounds], 1):
                style = self._result_style(result, bold=result is output is not working.novelty)
                write_formula(
                    sheet, row, column, result.formula(_in_calculator), result.example, style
                )
                self._names.append((result.label, row, column))
        row += 1
        write_value(sheet, row, 0, "Status")
        status = working.status
        write_formula(
            sheet,
            row,
            1,
            status.formula(_in_calculator),
            status.example,
            self._style("plain", bold=True),
        )
        self._alarm(sheet, (row, 1, row, 1), working.is_alarm(f"B{row + 1}"))
        self._names.append((status.label, row, 1))
        if working.level:
            at = self._level_row
            write_value(sheet, at, 0, "Confidence of low and high")
            write_value(sheet, at, 1, LEVEL, self._style("input", num_format="0.0%"))
            limits = {"criteria": "between", "minimum": 0.001, "maximum": 0.999999}
            sheet.data_validation(at, 1, at, 1, {"validate": "decimal", **limits})
            self._names.append(("level", at, 1))
        return row + 1

    def _notes(self) -> list[str]:
        working, (kind, errors) = self._working, own_errors(self._model)
        notes = [
            f'"{OUTSIDE}" means that the model has seen no inputs like these, alone or together.',
            "Its prediction is then an extrapolation, which may be far off.",
        ]
        if working.level:
            notes += [
                "Low and high are meant to hold a new observation, with the confidence above."
            ]
        elif self._model.classes is None:
            notes += [f"There are no intervals: {why_no_intervals(self._model)}."]
        for output, error in zip(working.outputs, errors, strict=False):
            if not np.isnan(error):
                notes += [f"On the {kind} rows, the RMSE of {output.label} was {error:.3g}."]
        nets, weights = len(self._model.committee), self._model.n_weights
        return [
            *notes,
            f"The sheet Rows takes {self._count:,} cases. "
            "For more, copy down its last row, and that of the sheet Working.",
            f"Written by bpfast from {nets} neural net{'s' * (nets > 1)} with {weights:,} weights.",
        ]

    def _define_names(self) -> None:
        """The columns' own names come first, and above all those that Excel takes as they are."""
        own = set(self._labels)
        cells = sorted(self._names, key=lambda n: (n[0] not in own, defined_name(n[0]) != n[0]))
        names = distinct(defined_name(label) for label, _, _ in cells)
        for name, (_, row, column) in zip(names, cells, strict=True):
            self._book.define_name(name, f"={Place(CALCULATOR, column, row).cells()}")

    def _many_rows(self) -> None:
        """The first row is an example."""
        sheet, working, count = self._rows, self._working, self._count
        results = [each for output in working.outputs for each in (output, *output.bounds)]
        results += [working.novelty, working.status]
        labels = [each.label for each in working.inputs] + [each.label for each in results]
        for column, label in enumerate(labels):
            write_value(sheet, 0, column, label, self._style("heading", align="right"))
            sheet.set_column(column, column, np.clip(len(label) + 3, 12, 40))
        for column, variable in enumerate(working.inputs):
            style = self._input_style(variable)
            sheet.write_column(1, column, [None] * count, style)
            write_value(sheet, 1, column, variable.example, style)
            self._validate(sheet, variable, 1, column, count)
        for column, result in enumerate(results, len(working.inputs)):
            text, style = result.formula(_in_rows), self._result_style(result)
            for row in range(1, count + 1):
                write_formula(sheet, row, column, text, result.example if row == 1 else "", style)
        sheet.set_column(column, column, 30)
        self._alarm(
            sheet, (1, column, count, column), working.is_alarm(f"{xl_col_to_name(column)}2")
        )
        sheet.freeze_panes(1, 0)
        sheet.fit_to_pages(1, 0)

    def _validate(self, sheet: Any, variable: Input, row: int, column: int, last: int) -> None:
        rule = {"validate": "list", "source": f"={variable.levels}"}
        if not variable.levels:
            cell = f"{xl_col_to_name(column)}{row + 1}"
            rule = {
                "validate": "custom",
                "value": f"=ISNUMBER({cell})",
                "error_message": "Type a number.",
            }
        sheet.data_validation(row, column, last, column, rule)

    def _alarm(self, sheet: Any, cells: tuple[int, ...], test: str) -> None:
        rule = {"type": "formula", "criteria": f"={test}", "format": self._style("alarm")}
        sheet.conditional_format(*cells, rule)

    def _heading(self, row: int, *titles: str) -> None:
        for column, title in enumerate(titles):
            style = self._style("heading", align="right" if column else "left")
            write_value(self._calculator, row, column, title, style)

    def _remarks(self, first_row: int, *lines: str) -> None:
        for row, line in enumerate(lines, first_row):
            write_value(self._calculator, row, 0, line, self._style("remark"))

    def _input_style(self, variable: Input) -> Any:
        """A level such as 1/2 must not turn into a date."""
        return self._style("input", num_format="@" if variable.levels else "General")

    def _result_style(self, result: Result, bold: bool = False) -> Any:
        return self._style("result", num_format=result.number_format, bold=bold)

    def _style(self, name: str, **more: Any) -> Any:
        if (key := f"{name}{more}") not in self._styles:
            self._styles[key] = self._book.add_format(STYLES[name] | more)
        return self._styles[key]


def _in_calculator(place: Place) -> str:
    return place._replace(row=1).cells()


def _in_rows(place: Place) -> str:
    column = xl_col_to_name(place.column)
    return f"INDEX({place.sheet}!${column}:${column},ROW()+1)"
