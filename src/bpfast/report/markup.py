"""HTML from text. All text is escaped here, and nowhere else."""

from __future__ import annotations

from html import escape
from typing import Any


class Html(str):
    """Finished markup, which is not escaped again."""


def join(*parts: Any) -> Html:
    return Html("".join(p if isinstance(p, Html) else escape(str(p)) for p in parts))


def start_tag(name: str, /, **attributes: Any) -> Html:
    """``class_`` stands for ``class``, and ``aria_label`` for ``aria-label``. An attribute that is
    None or False is left out."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape("" if value is True else str(value))}"'
        for key, value in attributes.items()
        if value is not None and value is not False
    )
    return Html(f"<{name}{listed}>")


def tag(name: str, /, *children: Any, **attributes: Any) -> Html:
    return Html(f"{start_tag(name, **attributes)}{join(*children)}</{name}>")
