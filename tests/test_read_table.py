"""Each way of saving one small table must give that table."""

import datetime
import inspect
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from bpfast import read_table
from bpfast.io.cells import readings
from bpfast.io.keywords import READING
from bpfast.utils.errors import InputError, Option

NAMES = ["heat", "flow", "share"]
ROWS = [[20.5, 1200.5, 0.51], [21.25, 1310, 0.62], [-3.5, 990.75, 0.43], [18, 12000.25, 0.5]]
BODY = "20.5,1200.5,0.51\n21.25,1310,0.62\n-3.5,990.75,0.43\n18,12000.25,0.5\n"
CLEAN = "heat,flow,share\n" + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = CLEAN.replace(",", " ")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return write_and_read


def assert_clean(frame, names=NAMES):
    assert list(frame.columns) == names
    assert all(dtype.kind in "fi" for dtype in frame.dtypes)
    np.testing.assert_array_equal(frame.to_numpy(), ROWS)


SAVED = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "old mac line ends and a blank row": CLEAN.replace("share", "share\n").replace("\n", "\r"),
    "tabs that line columns up": CLEAN.replace(",", "\t").replace("18\t", "18\t\t"),
    "long footnote": SPACED + "This is the end of the data\n",
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "full-width commas": CLEAN.replace(",", "\uff0c"),
    "spaces": SPACED,
    "aligned": re.sub("(?m)^(?=.)", "   ", CLEAN.replace(",", " \t  ")),
    "savetxt": "# " + SPACED,
    "spaces and decimal commas": SPACED.replace(".", ","),
    "space after commas": CLEAN.replace(",", ", "),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "decimal commas": GERMAN,
    "semicolons and points": CLEAN.replace(",", ";"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "thousands commas": CLEAN.replace("1310", '"1,310"').replace("12000.25", '"12,000.25"'),
    "thousands points": GERMAN.replace("1310", "1.310").replace("12000", "12.000"),
    "thousands spaces": GERMAN.replace("1310", "1\u00a0310").replace("12000", "12'000"),
    "percent": re.sub(r"(?m)0\.(\d\d?)$", lambda m: f"{m[1]:0<2}%", CLEAN),
    "currency": CLEAN.replace("1310", '"$1,310"'),
    "unit in every cell": re.sub(r"(?m)^([-\d.]+)", r"\1 °C", CLEAN),
    "accountant's minus": CLEAN.replace("-3.5", "(3.5)"),
    "typographic minus": CLEAN.replace("-3.5", "\u22123.5"),
    "fortran exponent": CLEAN.replace("1310", "1.31D+03"),
    "full-width digits": CLEAN.replace("18", "\uff11\uff18"),
    "separator line": "sep=;\n" + GERMAN,
    "title": "Plant 3\n\n" + CLEAN,
    "padded title": "Plant 3,,\n,,\n" + CLEAN,
    "title with commas": "Plant 3, line 2, May\n\n" + CLEAN,
    "title above spaces": "Runs of the month of May\n" + SPACED,
    "export details": "Exported,2024-05-01\nRows,4\nSerial,77\n" + CLEAN,
    "long preamble": "".join(f"# setting {i}: on\n" for i in range(60)) + CLEAN,
    "units": "heat,flow,share\n°C,kg/h,-\n" + BODY,
    "some units": "heat,flow,share\n,[t],\n" + BODY,
    "descriptions": "heat,flow,share\nat the inlet,of water,of solids\n" + BODY,
    "group names": "Inputs,,Output\n" + CLEAN,
    "repeated group names": "Inputs,Inputs,Output\n" + CLEAN,
    "merged names": "Inputs,,share\nheat,flow,\n" + BODY,
    "empty rows": CLEAN.replace("\n21", "\n\n,,\n  \n21") + ",,\n\n",
    "empty columns": re.sub(r"(?m)^(.+?),(.+)$", r",\1,,\2,", CLEAN),
    "named empty column": "heat,flow,share,predicted\n" + BODY,
    "separator after each row": "heat,flow,share\n" + BODY.replace("\n", ",\n"),
    "totals": CLEAN + "Total,15501.5,2.06\n",
    "footnote": CLEAN + "\nSource: the lab\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "dashes for units": "heat,flow,share\n,-,-\n" + BODY,
    "names again": CLEAN.replace("\n-3", "\nheat,flow,share\n-3"),
}


@pytest.mark.parametrize("how", SAVED)
def test_text_as_saved(read, how):
    assert_clean(read(SAVED[how]))


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("utf-8", "温度,débit,µ"),
        ("utf-8-sig", "温度,débit,µ"),
        ("utf-16", "温度,débit,µ"),
        ("utf-16-le", "heat,débit,share"),
        ("utf-16-le", "上限,不良,share"),
        ("cp1252", "Température °C,Länge µm,Preis €"),
    ],
)
def test_encodings(read, encoding, names):
    assert_clean(read(f"{names}\n{BODY}".encode(encoding)), names.split(","))


@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1252", "T [°C]"), ("cp1252", "Höhe"), ("gbk", "强度")]
)
def test_one_word_among_numbers_tells_the_encoding(read, encoding, name, copies):
    assert list(read(f"x,{name},y\n{BODY * copies}".encode(encoding))) == ["x", name, "y"]


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1252", "Größe"), ("cp1251", "Нагрев"), ("cp932", "圧力")]
)
def test_a_guess_that_is_not_unicode_is_named(read, encoding, name):
    content = f"x,{name},y\n{BODY}".encode(encoding)
    assert re.match(r"guessed the encoding \w+; .*encoding='", read(content).attrs["notes"][0])
    told = read(content, encoding=encoding)
    assert (list(told), told.attrs["notes"]) == (["x", name, "y"], [])


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", "Время,Температура,Давление"),
        ("cp932", "時間,温度,圧力"),
        ("cp950", "時間,溫度,壓力"),
        ("cp1250", "Długość,Siła,Naprężenie"),
    ],
)
def test_the_code_page_of_the_machine_is_recognised(read, monkeypatch, encoding, names):
    monkeypatch.setattr("locale.getpreferredencoding", lambda _: encoding)
    assert_clean(read(f"{names}\n{BODY}".encode(encoding)), names.split(","))


@pytest.mark.parametrize("row", ["Oslo,1.5\n", ' "Oslo",  1.5\n'])
def test_a_long_file_with_or_without_padding(read, row):
    frame = read("town,y\n" + row * 30_000 + " Bergen, NA\n")
    assert frame["town"].unique().tolist() == ["Oslo", "Bergen"]
    np.testing.assert_array_equal(frame["y"], [1.5] * 30_000 + [np.nan])


def test_utf_8_that_leaves_ascii_late(read):
    frame = read("town,y\n" + "Oslo,1.5\n" * 60_000 + "Köln,2.5\n")
    assert (frame["town"].iloc[-1], frame.attrs["notes"]) == ("Köln", [])


def test_encoding_can_be_named(read):
    content = f"Нагрев,Поток,Доля\n{BODY}".encode("cp1251")
    assert_clean(read(content, encoding="cp1251"), ["Нагрев", "Поток", "Доля"])
    with pytest.raises(ValueError, match=r"not utf-8 text.*encoding='gbk'"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize("text", [BODY, "Plant 3\n" + BODY, BODY.replace(",", "  ")])
def test_no_header(read, text):
    assert_clean(read(text), ["column1", "column2", "column3"])


def test_a_first_row_in_order_is_still_data(read):
    assert read("1,2,3\n2,4,7\n3,1,5\n4,2,2\n5,0,9\n").shape == (5, 3)


@pytest.mark.parametrize("names", ["0,1,2", "heat,90000,90002", "70000,80000,90000"])
def test_numbers_as_names(read, names):
    assert_clean(read(f"{names}\n{BODY}"), names.split(","))


@pytest.mark.parametrize("above", ["", "Inputs,,Output\n", "My runs,May\n"])
def test_names_that_look_like_units(read, above):
    assert_clean(read(f"{above}A,t/h,F\n{BODY}"), ["A", "t/h", "F"])


def test_header_row_settles_it(read):
    assert_clean(read("x\n7,3,5\n" + BODY, header_row=2), ["7", "3", "5"])
    assert read("70000,80000,90000\n" + BODY, header_row=0).shape == (5, 3)


def test_repeated_names_keep_their_own_values(read):
    assert_clean(read("T,T,T_2\n" + BODY), ["T", "T_3", "T_2"])


def test_row_names_as_r_writes_them(read):
    text = '"heat" "flow"\n"1" 2.5 7\n"2" 3.5 9\n'
    assert read(text).to_dict("list") == {"column1": [1, 2], "heat": [2.5, 3.5], "flow": [7, 9]}


@pytest.mark.parametrize("mark", ["", "#DIV/0!", "#N/A", "NaN", "n/a", "-", " NA "])
def test_missing_cells(read, mark):
    frame = read(CLEAN.replace("1200.5", mark).replace("21.25,1310,0.62", f"NaN,{mark},{mark}"))
    np.testing.assert_array_equal(frame["flow"], [np.nan, np.nan, 990.75, 12000.25])


def test_a_gappy_first_row_is_data(read):
    assert read("heat,flow,share\n1,,\n" + BODY)["heat"].tolist() == [1, 20.5, 21.25, -3.5, 18]
    frame = read("kind,y\na,broken\nb,2\na,3\nb,4\n")
    assert frame["y"].tolist() == ["broken", 2, 3, 4]


def test_a_blank_in_a_lone_column_is_missing(read):
    np.testing.assert_array_equal(read("Sales volume\n3\n\n4\n\n")["Sales volume"], [3, np.nan, 4])


def test_words_among_numbers_are_kept(read):
    assert read(CLEAN.replace("0.62", "<0.01"))["share"].tolist() == [0.51, "<0.01", 0.43, 0.5]
    assert read("a,b\n1,12%\n2,13\n3,14%\n")["b"].tolist() == [0.12, "13", 0.14]


def test_quirks_far_down_a_file(read):
    rows = [f"{i},{i / 4}" for i in range(3000)]
    rows[2000], rows[2500] = '"2,000",500.0', "2500,about 600"
    frame = read("\n".join(["a,b", *rows, "Source: the lab, May, page three"]))
    assert frame["a"].tolist() == list(range(3000))
    assert frame["b"][2499:2501].tolist() == [624.75, "about 600"]


@pytest.mark.parametrize("marks", [".,", ",."])
def test_a_long_column_of_grouped_thousands(read, marks):
    expected = (np.arange(3000) * 7.25 - 5000).tolist()
    cells = [f"{value:,}".translate(str.maketrans(".,", marks)) for value in expected]
    cells[1000:1004], expected[1000:1004] = ["(4)", "off", "12%", "1e3"], [-4, "off", "12%", 1000]
    assert read("a;b\n" + "".join(f"{cell};1\n" for cell in cells))["a"].tolist() == expected


def test_a_late_mark_among_whole_numbers_is_not_guessed(read):
    with pytest.raises(ValueError, match="row 2503"):
        read("a;b\n" + "5;1\n" * 2501 + "1.234;1\n" + "5;1\n" * 9)


def test_unlabelled_sums_are_skipped_but_a_grade_is_not(read):
    body = "".join(f"{i},{i * i}\n" for i in range(1, 7))
    assert len(read(f"a,b\n{body}21,91\n")) == 6
    assert len(read("grade,b\naverage,1\ngood,5\naverage,2\n")) == 3


def test_text_is_tidied_but_not_taken_for_missing(read):
    frame = read('kind,y\n" cafe\u0301 ",1\nNone,2\nNA,3\n"New\nYork",4\n')
    assert frame["kind"].tolist() == ["café", "None", "NA", "New York"]


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%b %d, %Y",
     "%d-%b-%y", "%Y年%m月%d日", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%Y-%m-%dT%H:%MZ"],
)  # fmt: skip
def test_dates(read, form):
    days = [datetime.datetime(2024, 2, 1), datetime.datetime(2024, 3, 25)]
    cells = [re.sub("%.", lambda code, day=day: day.strftime(code[0]), form) for day in days]
    assert read(f'day,y\n"{cells[0]}",1\n"{cells[1]}",2\n')["day"].tolist() == days


@pytest.mark.parametrize(
    "month", ["2024-04", "Apr 2024", "Apr-24", "2024Q2", "2024年4月", "4/2024"]
)
def test_months(read, month):
    assert read(f"month,y\n{month},1\n")["month"][0] == datetime.datetime(2024, 4, 1)


@pytest.mark.parametrize(
    "form", ["%y-%m-%d", "%y/%m/%d", "%y.%m.%d %H:%M", "%d-%m-%y", "%d.%m.%y", "%m/%d/%y"]
)
@pytest.mark.parametrize("step", ["D", "B", "W", "MS"])
def test_the_column_shows_where_a_short_year_stands(read, form, step):
    days = pd.date_range("2024-01-13", periods=30, freq=step)
    text = "day,y\n" + "".join(f"{day:{form}},1\n" for day in days)
    assert read(text)["day"].tolist() == days.tolist()


def test_a_short_year_at_either_end_is_not_guessed(read):
    text = "day,y\n" + "".join(f"24-01-{day},1\n" for day in range(13, 25))
    assert read(text)["day"][0] == "24-01-13"
    assert "dates='ymd'" in read(text).attrs["notes"][0]
    assert read(text, dates="ymd")["day"][0] == pd.Timestamp("2024-01-13")
    assert read(text, dates="dmy")["day"][0] == pd.Timestamp("2013-01-24")
    mistyped = "day,y\n30-02-24,1\n" + "".join(f"{13 + 7 * n % 15}-03-24,1\n" for n in range(15))
    assert read(mistyped)["day"][1] == pd.Timestamp("2024-03-13")
    assert read("day,y\n24-Jan-13,1\n24-Feb-14,2\n", dates="ymd")["day"][0].year == 2024
    assert read("day,y\n98-01-13,1\n99-05-02,2\n")["day"][0] == pd.Timestamp("1998-01-13")
    assert read("day,y\n1/31/24,1\n2/5/24,2\n")["day"][1] == pd.Timestamp("2024-02-05")


@pytest.mark.parametrize("cell", ["##", "########", "#SPILL!", "#WERT!"])
@pytest.mark.parametrize("row", [0, 2, 3])
def test_a_spreadsheets_hashes_are_a_missing_cell(read, cell, row):
    frame = read(CLEAN.replace(f"\n{ROWS[row][0]},", f"\n{cell},"))
    expected = np.array(ROWS)
    expected[row, 0] = np.nan
    np.testing.assert_array_equal(frame.to_numpy(), expected)


@pytest.mark.parametrize("row", [",<0.01", "-,<0.01", "< 0.01,", ",ND"])
def test_a_lone_reading_that_is_no_number_keeps_its_row(read, row):
    assert len(read(f"a,b\n1,2\n2,3\n{row}\n4,7\n5,8\n".encode())) == 5


@pytest.mark.parametrize("remark", ["########", "## second day"])
def test_hashes_without_values_are_a_remark(read, remark):
    for text in (CLEAN, SPACED):
        assert_clean(read(text.replace("\n-3.5", f"\n{remark}\n-3.5")))


def test_dates_in_either_order_are_not_guessed(read):
    text = "day,y\n01/02/2024,1\n01/03/2024,2\n"
    assert read(text)["day"].tolist() == ["01/02/2024", "01/03/2024"]
    assert "dates='dmy'" in read(text).attrs["notes"][0]
    assert read(text, dates="dmy")["day"].dt.month.tolist() == [2, 3]
    assert read(text, dates="mdy")["day"].dt.day.tolist() == [2, 3]


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("a;b\n1.234;1\n2.500;2\n", [1.234, 2.5], [1234, 2500]),
        ("a\tb\n1,234\t1\n2,500\t2\n", [1234, 2500], [1.234, 2.5]),
        ("a\tb\n1.234\t1\n987\t2\n", [1.234, 987], [1234, 987]),
    ],
)
def test_a_mark_that_nothing_settles(read, text, point, comma):
    with pytest.raises(ValueError, match=r"'1.234' \(row 2, column 'a'\).*decimal=','"):
        read(text)
    assert read(text, decimal=".")["a"].tolist() == point
    assert read(text, decimal=",")["a"].tolist() == comma


def test_one_column_of_decimal_commas(read):
    with pytest.raises(ValueError, match="two columns or one number"):
        read("level\n1,5\n2,25\n")
    assert read("level\n1,5\n2,25\n", decimal=",")["level"].tolist() == [1.5, 2.25]
    assert read("level\n1,5\n2,25\n", separator=",").shape == (2, 2)


@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e15, max_value=1e15))
def test_any_number_in_either_convention(number):
    for text in (repr(number), f"{number:,}", f"{number:.17e}"):
        assert readings(text)[0] == number
        assert readings(text.translate(str.maketrans(".,", ",.")))[1] == number


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of data"),
        (CLEAN.replace("1310", "1,310"), "row 3 has 4 cells, but the table has 3"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "row 2 has 4 cells, but the table has 2"),
        (BODY + "1,2,3,4\n", "row 5 has 4 cells"),
        (CLEAN + BODY * 100 + "1,2,3,4\n", "row 406 has 4 cells"),
        ("a\t\tb\t\tc\n" + "1\t2\t\t3\t4\n" * 3, "names in row 1 do not fit.*header_row=0"),
        (CLEAN + '"1,2,3\n4,5,6\n', "quote in row 6 is not closed"),
        (CLEAN + "\nx,y,z\n" + BODY, "row 7 starts another table.*cells='1:6'"),
        (b"PK\x03\x04 cut short", "cannot be opened as a workbook"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "not a text file"),
        (b"MATLAB 5.0 cut short", "cannot be opened as a .mat file"),
        ("# Created by Octave 7.3.0\n# name: x\n 1 2\n# name: y\n 3 4\n", "save -v7"),
        (b"MATLAB 7.3".ljust(124) + b"\0\2IM", "cannot be opened as a .mat file"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        read(content)


def test_a_range_of_a_text_file(read):
    text = re.sub("(?m)^(?=.)", "9,", "1,2,3\n" + CLEAN + "5,5,5\n")
    assert_clean(read(text, cells="B2:D6"))


def test_text_with_a_workbook_suffix(read):
    assert_clean(read(SAVED["tabs"], "export.xls"))


@pytest.fixture
def book(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    runs, other = book.create_sheet("Runs"), book.create_sheet("Other")
    for row in (["Plant 3"], [], NAMES, ["°C", "kg/h", "%"], *ROWS, ["Total", 15501.5]):
        runs.append([None, *row])
    runs["C6"] = "1,310.0"
    other.append(["day", "ok", "y"])
    other.append([datetime.date(2024, 2, 1), True, "#DIV/0!"])
    other.append([datetime.datetime(2024, 2, 2, 6), False, 4])
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_a_workbook(book):
    assert_clean(read_table(book))
    assert "read sheet 'Runs'" in read_table(book).attrs["notes"][0]
    assert read_table(book, cells="C3:D6").to_numpy().tolist() == [[1200.5, 0.51], [1310, 0.62]]


@pytest.mark.parametrize("sheet", ["other", 3])
def test_a_chosen_sheet(book, sheet):
    frame = read_table(book, sheet=sheet)
    assert frame["day"].tolist() == [pd.Timestamp(2024, 2, 1), pd.Timestamp(2024, 2, 2, 6)]
    assert frame["ok"].tolist() == ["TRUE", "FALSE"]
    np.testing.assert_array_equal(frame["y"], [np.nan, 4])


def test_options_that_do_not_fit_the_file(book):
    with pytest.raises(
        ValueError, match="'x' is not one of sheets 1 to 3; they are Sheet, Runs, Other"
    ):
        read_table(book, sheet="x")
    with pytest.raises(ValueError, match="encoding has no effect on a workbook"):
        read_table(book, encoding="gbk")
    with pytest.raises(ValueError, match="cells takes a range"):
        read_table(book, cells="D9:B2")


def test_formulas_are_missed_only_where_they_lack_results(tmp_path):
    book = openpyxl.Workbook()
    for sheet, last in ((book.active, None), (book.create_sheet("sums"), "=A2+B2")):
        for row in ([*NAMES, "y"], *([*row, last] for row in ROWS)):
            sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert read_table(path, sheet=1).attrs["notes"] == ["skipped the empty y"]
    assert "'y' holds formulas without saved" in read_table(path, sheet=2).attrs["notes"][0]


def test_an_old_workbook(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Runs")
    for (row, column), cell in np.ndenumerate(np.array([NAMES, *ROWS], object)):
        sheet.write(row + 2, column + 1, cell)
    book.save(tmp_path / "old.xls")
    assert_clean(read_table(tmp_path / "old.xls"))


@pytest.mark.parametrize("turn", [np.asarray, np.transpose], ids=["in rows", "in columns"])
@pytest.mark.parametrize("version", ["4", "5"])
def test_matlab_variables(tmp_path, turn, version):
    table, path = np.array(ROWS), tmp_path / "runs.mat"
    scipy.io.savemat(
        path, {"T": turn(table[:, 2:]), "p": turn(table[:, :2]), "n": 4}, format=version
    )
    assert_clean(read_table(path), ["p_1", "p_2", "T"])
    assert list(read_table(path, variables=["T", "p"])) == ["T", "p_1", "p_2"]


def test_matlab_structs_text_and_leftovers(tmp_path):
    path, kinds = tmp_path / "runs.mat", np.array(["a", "bb", "a"], object)
    scipy.io.savemat(path, {"s": {"x": [1, 2, 3], "kind": kinds}, "w": np.eye(5)})
    with pytest.raises(ValueError, match=r"s.x \(1x3\).*w \(5x5\).*variables="):
        read_table(path)
    frame = read_table(path, variables="s")
    assert frame.to_dict("list") == {"s.x": [1, 2, 3], "s.kind": ["a", "bb", "a"]}


def test_a_damaged_sparse_matrix(tmp_path):
    matrix = scipy.sparse.csc_matrix(np.eye(3))
    matrix.indices[1] = 10**9
    scipy.io.savemat(tmp_path / "runs.mat", {"K": matrix})
    with pytest.raises(ValueError, match=r"cannot be opened as a \.mat file"):
        read_table(tmp_path / "runs.mat")


SAMPLES = np.random.default_rng(0).uniform(1, 50, (12, 3)).round(2)
LISTED = "".join(f"S{k},{a},{b},{c}\n" for k, (a, b, c) in enumerate(SAMPLES))


def statistic(label, function, **options):
    return label + "".join(f",{v:.2f}" for v in function(SAMPLES, axis=0, **options)) + "\n"


@pytest.mark.parametrize(
    ("rows", "copies"),
    [
        (LISTED + statistic("Mean", np.mean) + statistic("SD", np.std, ddof=1), 1),
        (LISTED + statistic("Standard deviation", np.std) + "Count,12,12,12\n", 1),
        (LISTED + statistic("Total 2023", np.sum) + statistic("Mean", np.mean), 1),
        (LISTED + "\n" + statistic("", np.mean), 1),
        (statistic("Total", np.sum) + LISTED, 1),
        ((LISTED + statistic("Subtotal", np.sum)) * 2, 2),
    ],
    ids=["SD", "count", "total and year", "no label", "on top", "subtotals"],
)
def test_statistics_are_known_by_their_numbers(read, rows, copies):
    frame = read("name,a,b,y\n" + rows)
    np.testing.assert_array_equal(frame[["a", "b", "y"]], np.tile(SAMPLES, (copies, 1)))
    assert "totals or statistics" in frame.attrs["notes"][0]


def test_a_statistic_labelled_among_numbers_leaves_them_numbers(read):
    frame = read("no,a,b,y\n" + LISTED.replace("S", "") + statistic("SD", np.std))
    assert frame["no"].dtype == float
    assert len(frame) == 12


@pytest.mark.parametrize("last", ["Total phosphorus,3.5,4.5,9.25\n", "\n,3.5,4.5,9.25\n"])
def test_a_row_that_only_looks_like_a_statistic_stays(read, last):
    assert read("name,a,b,y\n" + LISTED + last)["y"].tolist() == [*SAMPLES[:, 2], 9.25]


def test_a_hole_between_spaces_does_not_shift_its_row(read):
    lines = "a    b    y\n1.5  2.5  4\n{}\n1.7  2.7  6\n1.8  2.8  7\n"
    with pytest.raises(ValueError, match="row 3 has 2 of 3 cells"):
        read(lines.format("1.6       5"))
    np.testing.assert_array_equal(read(lines.format("1.6  2.6")).loc[1], [1.6, 2.6, np.nan])


def test_a_stray_quote_does_not_swallow_rows(read):
    with pytest.raises(ValueError, match="quote in row 3 is not closed"):
        read('note,a,y\nok,1,2\n"bad,2,3\nok,3,4\npipe 2",3,4\nok,5,6\n')
    assert len(read('note,a,y\nok,1,2\n"hot, wet, slow\nredo",3,4\nok,5,6\n')) == 3


def test_a_first_row_below_the_detection_limit_is_data(read):
    assert read("a,b,y\n<0.01,n.d.,5\n" + BODY)["y"].tolist()[:2] == [5, 0.51]


def test_years_name_columns_of_like_size(read):
    frame = read("region,2019,2020,2021\nN,1900,2100,2050\nS,1500,2500,1800\nE,2200,2300,1700\n")
    assert list(frame.columns) == ["region", "2019", "2020", "2021"]


@pytest.mark.parametrize("form", ["01/15/{:02}", "Jan-{:02}", "15-Jan-{:02}"])
@pytest.mark.parametrize("years", [(1949, 1960), (1965, 1971), (1998, 2003), (2020, 2075)])
def test_two_digit_years_stay_together(read, form, years):
    years = list(range(*years))
    frame = read("day,y\n" + "".join(f"{form.format(year % 100)},1.5\n" for year in years))
    assert frame["day"].dt.year.tolist() == years


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Plant 3"], NAMES, *ROWS):
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    book.active.merge_cells("A3:A5")
    book.save(tmp_path / "merged.xlsx")
    for cells in (None, "A2:C6"):
        assert read_table(tmp_path / "merged.xlsx", cells=cells)["heat"].tolist() == [20.5] * 3 + [
            18
        ]
    assert read_table(tmp_path / "merged.xlsx", cells="B:C")["share"].tolist() == [
        r[2] for r in ROWS
    ]


def test_a_label_must_name_the_statistic_that_its_numbers_are(read):
    assert len(read("what,y\nLead,1\nZinc,2\nIron,5\nTotal nitrogen,5\n")) == 4
    assert len(read("ok,a,y\nY,1,1\nY,1,2\nN,2,3\nY,0,1\nN,4,1\nY,3,3\nN,1,1\n")) == 7


def test_infinite_and_huge_cells_are_numbers_like_any_other(read):
    assert read("a,b\n1,-1\n7,-inf\n")["b"].tolist() == [-1, -np.inf]
    assert read("1,2\n1e308,3\n-1e308,inf\n").shape == (3, 2)
    assert len(read("a,b\n" + "1e308,12\n" * 7)) == 7


def test_a_blank_header_row_names_nothing(read):
    assert_clean(read("\n" + BODY, header_row=1), ["column1", "column2", "column3"])


def test_one_name_thousands_of_times(read):
    names = read(",".join(["T"] * 3000) + "\n" + ",".join(["1"] * 3000) + "\n").columns
    assert names.tolist() == ["T", *(f"T_{copy}" for copy in range(2, 3001))]


@pytest.mark.parametrize(
    "options", [{"separator": "\n"}, {"separator": '"'}, {"encoding": "hex"}], ids=str
)
def test_an_option_that_cannot_split_text(read, options):
    with pytest.raises(ValueError, match=f": {next(iter(options))}"):
        read(CLEAN, **options)


@pytest.mark.parametrize(("number", "form"), [(1e20, "[h]:mm"), (-1e308, "yyyy-mm-dd")])
def test_a_number_too_large_for_its_date_format(tmp_path, number, form):
    book = openpyxl.Workbook()
    for row in (NAMES, *ROWS, [number, 1, 1]):
        book.active.append(row)
    book.active["A6"].number_format = form
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(ValueError, match="formatted as a date or a time"):
        read_table(tmp_path / "book.xlsx")


def test_an_error_carries_its_options_past_the_name_of_the_file(read):
    with pytest.raises(InputError) as caught:
        read("a;b\n1.234;1\n2.500;2\n")
    assert caught.value.option == "decimal"
    assert Option("decimal", ",") in caught.value.parts


def test_the_keywords_are_the_commands_flags():
    assert list(inspect.signature(read_table).parameters) == ["path", *READING, "missing"]


@pytest.mark.parametrize("text", [CLEAN, GERMAN, SPACED])
def test_tiny_numbers_keep_their_digits(read, text):
    tiny = "0.00000000000000001234".replace(".", "," if text is GERMAN else ".")
    assert read(text.replace("1310", tiny))["flow"][1] == 1.234e-17


def test_fortran_leaves_the_e_out_of_a_long_exponent(read):
    frame = read("a b\n0.1234-100 0.5\n-0.5678+101 0.6\n0.1000E+01 *******\n")
    assert frame["a"].tolist() == [0.1234e-100, -0.5678e101, 1]
    np.testing.assert_array_equal(frame["b"], [0.5, 0.6, np.nan])
    assert read("size,y\n0.5-100,1\n1.5-200,2\n")["size"].tolist() == ["0.5-100", "1.5-200"]


@pytest.mark.parametrize("form", ["%Y-%m-%d,%a", "%A, %d %b %Y", "%d.%m.%Y %a", "%Y/%m/%d(%a)"])
def test_dates_with_their_weekday(read, form):
    days = pd.date_range("2021-05-10", periods=8)
    assert read("day\ty\n" + "".join(f"{d:{form}}\t1\n" for d in days))["day"].tolist() == [*days]


def test_faults_above_the_first_full_row_are_data(read):
    frame = read("Plant 3\na,b,y\n1,,55.8\nfail,-19.7,-5.5\nNaN,fail,2\n3,-10.1,9.1\n4,2.5,1\n")
    assert frame["y"].tolist() == [55.8, -5.5, 2, 9.1, 1]


def test_labels_that_end_in_a_number_are_not_split_at_their_space(read):
    frame = read("run\tload\n" + "".join(f"Run {k} of 4\t{k},5\n" for k in range(4)))
    assert frame["load"].tolist() == [0.5, 1.5, 2.5, 3.5]


def test_wide_gaps_keep_a_phrase_whole(read):
    frame = read("site        mean load\nNew York    3.5\nOslo        4.5\nSan Jose    1.0\n")
    assert frame.to_dict("list") == {
        "site": ["New York", "Oslo", "San Jose"],
        "mean load": [3.5, 4.5, 1],
    }


def test_a_person_called_max_is_no_statistic(read):
    assert len(read("who,a,y\nAnn,1,7\nMax,2,3\nBo,5,1\nCy,4,4\n")) == 4


def test_a_row_of_names_that_does_not_fit_is_refused_with_a_way_out(read):
    text = "time force\n" + SPACED.partition("\n")[2].replace("\n", " 1\n")
    with pytest.raises(InputError, match="names in row 1 do not fit") as caught:
        read(text, header_row=1)
    assert Option("header_row", 0) in caught.value.parts
    assert read(text, header_row=0).shape == (4, 4)


@pytest.mark.parametrize(
    ("content", "row"),
    [
        (CLEAN.replace("990.75", "990,75"), 4),
        (CLEAN.replace("1310", '"1310'), 3),
        (CLEAN + "\nwind,rain,sun\n" + BODY, 7),
    ],
)
def test_an_error_carries_the_row_of_the_file(read, content, row):
    with pytest.raises(InputError, match=f"row {row} ") as error:
        read(content)
    assert error.value.row == row
