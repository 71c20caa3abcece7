"""The one place where a user's file is opened and its bytes become text."""

import codecs
import io
import stat
from pathlib import Path

from racecar_rl.errors import InputError, did_you_mean

MEGABYTE = 2**20

# UTF-32's little-endian mark begins with UTF-16's, so it must be tried first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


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
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{source} is not a text file.")
    return io.StringIO(text.lstrip("\ufeff").replace("\xa0", " "), newline=None).read()


def read_text(path: Path) -> str:
    return decode(read_bytes(path), str(path))


def is_file(path: Path) -> bool:
    """Like Path.is_file, but a name that is too long or out of reach is no file either."""
    try:
        return path.is_file()
    except OSError:
        return False


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    if 0 in data[:2]:
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8"
