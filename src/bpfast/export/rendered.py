"""What the writer of each format returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bpfast.utils.errors import Message


class Rendered(NamedTuple):
    content: bytes
    notes: Sequence[str] = ()  # lines that the file holds too, and that the command prints
    warning: Message | None = None
