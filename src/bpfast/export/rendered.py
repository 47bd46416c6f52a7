"""What the writer of each format returns."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import NamedTuple
from zipfile import ZipFile

from bpfast.utils.errors import Message

# The comment of an FMU's or a workbook's archive, and so its last bytes. A program that saves the
# file again drops it, so a workbook that the user has filled in counts as their own.
ZIP_SIGNATURE = b"Written by bpfast"


class Rendered(NamedTuple):
    content: bytes
    notes: Sequence[str] = ()  # lines that the file holds too, and that the command prints
    warning: Message | None = None


def signed(archive: io.BytesIO) -> bytes:
    with ZipFile(archive, "a") as reopened:
        reopened.comment = ZIP_SIGNATURE
    return archive.getvalue()
