"""A page built part by part."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from typing import Any

from bpfast.report.markup import Html, join, start_tag, tag
from bpfast.utils.display import TextTable, cell_text
from bpfast.utils.files import FilePath, write_atomically

Plot = Callable[..., Any]  # draws on its keyword ``ax``

# The browser then refuses any request, whatever the page holds.
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def resource(name: str) -> Html:
    return Html(files(__package__).joinpath(name).read_text("utf-8"))


def table_markup(table: TextTable, kind: str = "") -> Html:
    def row(name: str, cells: Iterable[Any]) -> Html:
        return tag("tr", *(tag(name, c if isinstance(c, Html) else cell_text(c)) for c in cells))

    caption = [tag("p", tag("b", table.caption))] * bool(table.caption)
    head = [tag("thead", row("th", table.header))] * bool(table.header)
    body = tag("tbody", *(row("td", cells) for cells in table.rows))
    return tag("div", *caption, tag("table", *head, body), class_=f"table {kind}".strip())


class Page:
    def __init__(self, title: str = "") -> None:
        self.title = title
        self._parts: list[Html] = []
        self._links: list[Html] = []

    def add(self, *parts: Html) -> None:
        self._parts += parts

    def heading(self, text: str, anchor: str | None = None) -> None:
        """One with an ``anchor`` is linked to from the top of the page."""
        self.add(tag("h2", text, id=anchor))
        if anchor:
            self._links.append(tag("a", text, href=f"#{anchor}"))

    def subheading(self, text: str) -> None:
        self.add(tag("h3", text))

    def text(self, *paragraphs: str) -> None:
        self.add(*(tag("p", text) for text in paragraphs))

    def findings(self, *paragraphs: str) -> None:
        self.add(*(tag("p", text, class_="finding") for text in paragraphs))

    def table(self, table: TextTable, kind: str = "") -> None:
        self.add(table_markup(table, kind))

    def plots(self, *plots: Plot, size: str = "half") -> None:
        """``size`` is each one's share of the page's width: "third", "half" or "whole"."""
        from bpfast.report.svg import render

        drawn = (Html(render(plot, size)) for plot in plots)
        self.add(tag("div", *drawn, class_=f"plots {size}"))

    def include(self, other: Page) -> None:
        self._parts += other._parts

    def fragment(self) -> Html:
        # A notebook would otherwise read the text between two dollar signs as a formula.
        return tag("div", _lines(self._parts), class_="tex2jax_ignore mathjax_ignore")

    def write(self, path: FilePath) -> None:
        head = [
            start_tag("meta", charset="utf-8"),
            start_tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
            start_tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
            tag("title", self.title),
            tag("style", resource("page.css")),
        ]
        links = [tag("nav", *self._links)] * bool(self._links)
        body = tag("body", tag("h1", self.title), *links, self.fragment())
        html = tag("html", tag("head", _lines(head)), body, lang="en")
        write_atomically(path, f"<!doctype html>\n{html}\n".encode(errors="replace"))


def _lines(parts: Sequence[Html]) -> Html:
    return join(*(each for part in parts for each in (part, "\n")))
