"""The one place where a user's file is opened and its bytes become text."""

import io
import re
import stat
from pathlib import Path

from racecar_rl.errors import InputError, did_you_mean

MEGABYTE = 2**20

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
"""Among all code pages, a file with few accents is often taken for the wrong one."""
_FENCED = re.compile(r"\A(\s*)```\w* *(\n.*\n)```\s*\Z", re.DOTALL)
"""A file that was copied from a chat or a README, with Markdown's fence round it."""


def read_bytes(path: Path, limit: int = MEGABYTE) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
            raise InputError(f"{path} is not a file.")
        if status.st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit // MEGABYTE} MB.")
        with path.open("rb") as file:
            return file.read(status.st_size)
    except FileNotFoundError:
        neighbours = (neighbour.name for neighbour in path.parent.glob("*"))
        raise InputError(f"{path} does not exist.{did_you_mean(path.name, neighbours)}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def decode(data: bytes, source: str) -> str:
    """Text with plain line ends and spaces, from any encoding that editors and spreadsheets save."""
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{source} is not a text file, or mixes encodings. Save it as UTF-8.")
    text = io.StringIO(text.lstrip("\ufeff").replace("\xa0", " "), newline=None).read()
    return fenced[1] + fenced[2] if (fenced := _FENCED.match(text)) else text


def read_text(path: Path) -> str:
    return decode(read_bytes(path), str(path))


def is_file(path: Path) -> bool:
    """Like Path.is_file, but a name that is too long or out of reach is no file either."""
    try:
        return path.is_file()
    except OSError:
        return False
