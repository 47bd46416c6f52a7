"""What the text of a single cell means."""

from __future__ import annotations

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache

from bpfast.io.dates import looks_like_date

SPREADSHEET_ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#NV"}
# These mean "no value" among numbers. Among text, "None" or "-" may well be a category.
NOT_AVAILABLE = {"NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "-nan", "<NA>", "NULL", "null", "?"}
_PLACEHOLDERS = {"-", "--", "---", "\u2013", "\u2014", "/", ".", "None", "none"}
NO_NUMBER = NOT_AVAILABLE | SPREADSHEET_ERRORS | _PLACEHOLDERS

# A column or a field too narrow for its number, and errors in any language, such as #WERT!
_ERROR = re.compile(r"##+|\*{3,}|#[A-Z][A-Z/0_]+[!?]")
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x1a\u200b\u200e\u200f\ufeff]")
# Full-width forms, minus signs, and the marks that group digits in any locale.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    dict.fromkeys("\u2212\u2013", "-") | dict.fromkeys("'\u2019\u00a0\u2009\u202f", " ")
)
_CURRENCY = "$€£¥￥"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?:(?P<sign>[-+]) ?)?(?:[{_CURRENCY}] ?(?P<late_sign>-)?)?"
    r"(?P<digits>[.,]?\d(?:[\d., ]*\d)?\.?)(?:[eEdD](?P<power>[-+]?\d{1,4}))?"
    rf" ?(?:(?P<percent>%)|[{_CURRENCY}])?(?(open)\)|(?P<minus>-)?)",
    re.ASCII,
)
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{group} ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:[{mark}](\d*))?"
    )
    for mark, group in (".,", ",.")
}
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE][-+]?\d\d?)?", re.ASCII)
_NO_E = re.compile(r"([-+]?\d?\.\d{3,})([-+][123]\d\d)")  # Fortran's way with three digits
_LIMIT = re.compile(r"[<>≤≥]=? ?\d[\d.,]*|[nN]\.?[dD]\.?|<? ?LO[DQ]|未检出")
_UNIT = re.compile(
    r"[(\[\uff08].*[)\]\uff09]|[-%‰℃/1]|units?|°\w?|deg ?[CF]?|(?!n/a$|N/A$).+/.+|[KCFAht]|min"
    r"|[kcmµμnMG]?(g|m[23²³]?|s|Pa|W|Wh|J|N|V|Hz|[lL]|mol|bar)|wt ?%|rpm|pp[mb]|psi"
    r"|(?i:sec(ond)?|volt|ampere)s?"
)
COMMENT = re.compile(r"(#[#!]*|%+|//|!|```)\s*")


class Kind(IntEnum):
    BLANK = 0
    MISSING = 1  # a mark in place of a number, such as "n/a" or "<0.01"
    NUMBER = 2
    DATE = 3  # or a time of day
    TEXT = 4


VALUES = (Kind.NUMBER, Kind.DATE)


def tidy(text: str) -> str:
    """One spelling for text that looks the same."""
    if not text.isprintable():
        text = _INVISIBLE.sub("", text)
    return " ".join(unicodedata.normalize("NFC", text).split())


def is_error(text: str) -> bool:
    """What a spreadsheet shows in place of a value."""
    return text in SPREADSHEET_ERRORS or bool(_ERROR.fullmatch(text))


def is_comment(text: str) -> bool:
    return bool(COMMENT.match(text)) and not is_error(text)


def is_ruler(cells: list[str]) -> bool:
    return bool(re.fullmatch(r"[-=*#_+|~: ]*[-=*#_~]{3}[-=*#_+|~: ]*", "".join(cells)))


def are_units(cells: list[str]) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells) - cells.count("")


def has_symbol(text: str) -> bool:
    """A percentage or an amount of money, which a bare number would not show."""
    return any(symbol in text for symbol in f"%\uff05{_CURRENCY}")


def loosely(text: str) -> str:
    """What is left of a name without case, width, spacing, a full stop and Excel's quote."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"[\s_]+", "", folded).rstrip(".").lstrip("'")


def readings(text: str) -> tuple[float | None, float | None]:
    """The number in ``text`` if the decimal mark is a point, and if it is a comma."""
    if fortran := _NO_E.fullmatch(text):
        return float(f"{fortran[1]}e{fortran[2]}"), None
    if not (parts := _DRESSED.fullmatch(text.translate(_PLAIN).strip())):
        return (float(text),) * 2 if _INFINITY.fullmatch(text) else (None, None)
    negative = parts["open"] or parts["minus"] or parts["late_sign"] or parts["sign"] == "-"
    power = int(parts["power"] or 0) - 2 * bool(parts["percent"])

    def under(mark: str) -> float | None:
        if not (digits := _DIGITS[mark].fullmatch(parts["digits"])):
            return None
        whole = digits[1].replace(",", "").replace(".", "").replace(" ", "")
        return float(f"{'-' if negative else ''}{whole}.{digits[2] or 0}e{power}")

    return under("."), under(",")


@lru_cache(maxsize=1 << 14)
def kind_of(text: str) -> Kind:
    """``text`` is tidy."""
    if not text:
        return Kind.BLANK
    if _PLAIN_NUMBER.fullmatch(text):
        return Kind.NUMBER
    if text in NO_NUMBER or is_error(text) or _LIMIT.fullmatch(text):
        return Kind.MISSING
    if readings(text) != (None, None):
        return Kind.NUMBER
    return Kind.DATE if looks_like_date(text) else Kind.TEXT
