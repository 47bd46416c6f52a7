"""Dates in text, with one order of day, month and year for a whole column."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from bpfast.utils.errors import InputError, Option, joined

FIRST_SHORT_YEAR = 40  # dates that begin in 40 begin in 1940, and those in 39 in 2039
ORDERS = ("dmy", "mdy", "ymd")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"  # noqa: E501
_ZONE = r"Z|UTC|[-+]\d\d(?::?\d\d)?"
_DAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?|(?:星期|周)?[一二三四五六日天月火水木金土]"
_WEEKDAY = re.compile(rf"^(?:{_DAY})[, ]+|(?:[, ]+|[, ]*\()(?:{_DAY})\)?(?= |$)", re.IGNORECASE)
_YEAR = r"(?:1[6-9]|2[01])\d\d"


def _pattern(date: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{date})(?:(?:T|,? ){_TIME}(?: ?(?:{_ZONE}))?)?", re.IGNORECASE)


_YEAR_FIRST = _pattern(rf"{_YEAR}(?:[-/.]\d\d?[-/.]\d\d?|[-/](?:0?[1-9]|1[0-2]))")
_YEAR_LAST = _pattern(rf"\d\d?(?P<mark>[-/.])\d\d?(?P=mark)(?P<year>{_YEAR}|\d\d)")
_IN_WORDS = _pattern(
    rf"\d\d?[- ]?{_MONTH}[-, ]*\d\d(?:\d\d)?|{_MONTH} \d\d?,? {_YEAR}|{_MONTH}[- ]{_YEAR}"
    rf"|{_YEAR}[- ]{_MONTH}|\d\d?[-/]{_YEAR}"
)
_SHORT_MONTH = _pattern(rf"{_MONTH}-\d\d")  # how Excel shows a month
_CHINESE = re.compile(rf"({_YEAR})年(\d\d?)月(?:(\d\d?)日)?")
_QUARTER = re.compile(rf"^(?=.*({_YEAR}))(?=.*Q([1-4]))(?:\1[- ]?Q\2|Q\2[- ]\1)$", re.IGNORECASE)
_CLOCK = re.compile(_TIME, re.IGNORECASE)
_FORMS = (_YEAR_FIRST, _YEAR_LAST, _IN_WORDS, _SHORT_MONTH, _CLOCK)
_ANY_FORM = re.compile("|".join(form.pattern for form in _FORMS), re.IGNORECASE)


class UnreadDates(InputError):
    """The message goes on from the column's name."""


def looks_like_date(text: str) -> bool:
    return bool(_ANY_FORM.fullmatch(text) or _ANY_FORM.fullmatch(_respelled(text)))


def _respelled(text: str) -> str:
    """Without a weekday, and with a quarter or a Chinese date in the way of 2024-01-31."""
    text = _CHINESE.sub(lambda date: "-".join(filter(None, date.groups())), _WEEKDAY.sub("", text))
    return _QUARTER.sub(lambda quarter: f"{quarter[1]}-{3 * int(quarter[2]) - 2}", text)


def zone_offsets(texts: pd.Series) -> pd.Series | None:
    """How far ahead of UTC each time is written, if the times name a zone."""
    pattern = re.compile(rf"{_TIME} ?({_ZONE})\s*$", re.IGNORECASE)
    if texts.dtype.kind == "M" or not any(map(pattern.search, texts.dropna().iloc[:100])):
        return None
    zones = texts.str.extract(pattern)[0]
    noons = {zone: pd.Timestamp(f"2000-01-01 12:00 {zone.upper()}") for zone in {*zones.dropna()}}
    return pd.to_timedelta(zones.map({zone: noon.utcoffset() for zone, noon in noons.items()}))


def read_dates(texts: pd.Series, example: str, order: str | None) -> pd.Series:
    """NaT where a cell is no date. ``example`` is one that is. Times with a zone become UTC."""
    if _respelled(example) != example:
        texts, example = texts.map(_respelled, na_action="ignore"), _respelled(example)
    if _CLOCK.fullmatch(example):
        raise UnreadDates("holds times of day, with no date")
    if parts := _YEAR_LAST.fullmatch(example):
        short = len(parts["year"]) == 2
        if order is None or (order == "ymd" and not short):
            order = _order_of(texts, parts)
        form = _form(order, parts) + ["", " %H:%M", " %H:%M:%S"][min(2, example.count(":"))]
    else:
        short = bool(re.search(r"[A-Za-z][-, ]+\d\d(?![\d,]| \d{4})", example))
        form = "%b-%y" if _SHORT_MONTH.fullmatch(example) else "ISO8601"
        if order == "ymd":  # 24-Jan-13
            texts = texts.str.replace(r"^(\d\d)-([A-Za-z]+)-(\d\d)\b", r"\3-\2-\1", regex=True)
    dates = _parse(texts, form)
    # Cells in another form are read one by one, but a stray 03/04/2024 only in a known order.
    rest = texts[dates.isna()].dropna().str.strip()
    for other in (_YEAR_FIRST, _IN_WORDS) + (_YEAR_LAST,) * bool(order) if len(rest) else ():
        cells = rest[[bool(other.fullmatch(cell)) for cell in rest]]
        dates = dates.fillna(_parse(cells, "mixed", order if other is _YEAR_LAST else None))
    return _with_centuries(dates) if short else dates


def _form(order: str, parts: re.Match[str]) -> str:
    year = "y" if len(parts["year"]) == 2 else "Y"
    return parts["mark"].join(f"%{part}" for part in order.replace("y", year))


def _order_of(texts: pd.Series, parts: re.Match[str]) -> str:
    """The only order that fits dates such as 03/04/2024 or 24-01-13."""
    days = pd.Series(texts.str[:10].unique()).str.extract(r"^(\d+[-/.]\d+[-/.]\d+)")[0].dropna()
    days = days.drop_duplicates().str.replace("[-/.]", parts["mark"], regex=True)
    orders = [o for o in ORDERS if (o, parts["mark"]) != ("mdy", ".")]  # which no country writes
    orders = orders if len(parts["year"]) == 2 else orders[:-1]
    read = {order: _parse(days, _form(order, parts)).dropna() for order in orders}
    most = max(map(len, read.values()))
    if len(read.get("ymd", ())) >= 0.9 * most > 0:  # one mistyped date must not rule an order out
        read = {o: _with_centuries(dates) for o, dates in read.items() if len(dates) >= 0.9 * most}
        for fits in (_are_evenly_spaced, _are_in_order):
            read = {order: dates for order, dates in read.items() if fits(dates)} or read
    else:
        valid = {row for order in orders if order != "ymd" for row in read[order].index}
        read = {order: dates for order, dates in read.items() if {*dates.index} == valid}
    if len({tuple(dates) for dates in read.values()}) == 1:
        return next(iter(read))
    if not read:
        raise UnreadDates("has the day first in some dates and the month first in others")
    choice = joined(" or ", (Option("dates", order) for order in read))
    raise UnreadDates(f"has dates such as {parts[0]!r} in an unclear order: name it with ", choice)


def _are_evenly_spaced(dates: pd.Series) -> bool:
    """In days or in months."""
    steps = (np.diff(np.sort(dates.to_numpy().astype(f"datetime64[{unit}]"))) for unit in "DM")
    return len(dates) > 3 and any(step.all() and (step == step[0]).all() for step in steps)


def _are_in_order(dates: pd.Series) -> bool:
    """Too many of them for that to be chance."""
    return len(dates) > 7 and (dates.is_monotonic_increasing or dates.is_monotonic_decreasing)


def _with_centuries(dates: pd.Series) -> pd.Series:
    """Two-digit years take the centuries that keep them together: 65 comes before 70."""
    years = dates.dt.year
    short = np.unique(years.dropna() % 100)
    if not len(short):
        return dates
    first = short[np.argmax(np.diff(short, prepend=short[-1] - 100))]
    wanted = (1900 if first >= FIRST_SHORT_YEAR else 2000) + first + (years - first) % 100
    for shift in (wanted - years).dropna().unique():
        dates = dates.mask(wanted - years == shift, dates + pd.DateOffset(years=int(shift)))
    return dates


def _parse(texts: pd.Series, form: str, order: str | None = None) -> pd.Series:
    first = {"dayfirst": order == "dmy", "yearfirst": order == "ymd"}
    dates = pd.to_datetime(texts, format=form, **first, errors="coerce", utc=True)
    return dates.dt.tz_localize(None).dt.as_unit("us")
