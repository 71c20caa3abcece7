"""A table of text, as a program wrote it or as a spreadsheet saved it again."""

import csv
import math
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property

from racecar_rl.errors import InputError
from racecar_rl.settings.text import decode

DELIMITERS = "\t;|,"
"""In order of preference. A comma comes last, since it may also be a decimal mark."""
MAX_TITLE_LINES = 50

Lines = Sequence[tuple[int, str]]
"""Each with its number in the file."""

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 1000, 1000
_COMMENT = re.compile(r"""\s*```|\s*"?#(?![A-Z/0#]+[!?,;\t"]|#+[,;\t])""")
"""Markdown's code fence counts as a comment. A spreadsheet's error, such as #N/A or ####, does not."""
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": " ", "'": " "})
_NUMBERS = {
    mark: re.compile(rf"[-+]?([1-9]\d{{0,2}}([ {group}]\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, group in (".,", ",.")
}
"""By decimal mark. The other mark, or a space, may stand between thousands."""


def content_lines(text: str) -> list[tuple[int, str]]:
    """All but comments and lines without values."""
    lines = enumerate(text.split("\n"), 1)
    return [(n, line) for n, line in lines if line.strip(f'{DELIMITERS} "\x1a') and not _COMMENT.match(line)]


def column_name(cell: str) -> str:
    """One spelling for "Mean progress", "mean-progress" and "MEAN_PROGRESS"."""
    return re.sub(r"[ _-]+", "_", cell.lower())


class Table:
    def __init__(self, lines: Lines, source: str, delimiters: str = DELIMITERS) -> None:
        self.lines = lines
        self.source = source
        # Titles, notes and totals are few, so a line of the median length is an ordinary row.
        by_length = sorted((line for _, line in lines[:_SAMPLE_LINES]), key=len) or [""]
        row = re.sub(r" ?, ?", ",", re.sub(" +", " ", by_length[len(by_length) // 2].strip(" ")))
        sniffer = csv.Sniffer()
        sniffer.preferred = list(delimiters)
        try:
            self.delimiter = sniffer.sniff(row[:_SAMPLE_CHARACTERS], delimiters).delimiter
        except csv.Error:
            raise InputError(f"{source} is not a table: most of its lines hold a single value.") from None

    def cells(self, line: str) -> list[str]:
        try:
            row = next(csv.reader([line.strip(" ")], delimiter=self.delimiter, skipinitialspace=True), [])
        except csv.Error as error:
            raise InputError(f"{self.source} is not valid CSV: {error}.") from None
        return [cell.strip() for cell in row]

    def number(self, cell: str) -> float:
        """The table's other numbers tell what 1,234 or 1.234 is. Raises ValueError with the cause."""
        if self._is_plain(cell):
            try:
                return float(cell.replace(",", "."))
            except ValueError:
                pass
        readings = readings_of(cell)
        if len(set(readings.values())) > 1:
            if len(self._decimal_marks) != 1:
                raise ValueError(f"ambiguous: it could be {readings['.']:g} or {readings[',']:g}.")
            return readings[min(self._decimal_marks)]
        if not readings:
            raise ValueError("not a number.")
        return min(readings.values())

    def _is_plain(self, cell: str) -> bool:
        """Whether it has no mark but the table's decimal one. Such a cell is read several times faster."""
        marks = self._decimal_marks
        return ("." not in cell or "," not in marks) and ("," not in cell or marks == {","})

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """Those of the numbers that can be read in only one way."""
        cells = {cell for _, line in self.lines[:_SAMPLE_LINES] for cell in self.cells(line)}
        return {min(readings) for readings in map(readings_of, cells) if len(readings) == 1}


def readings_of(cell: str) -> dict[str, float]:
    """What a cell is worth under each decimal mark that fits it."""
    cell = unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY).strip()
    cell = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", cell)  # a negative number in an accounting format
    return {
        mark: float(re.sub(rf"[^-+\deE{mark}]", "", cell).replace(",", "."))
        for mark, pattern in _NUMBERS.items()
        if pattern.fullmatch(cell) and re.match(r"[-+]?[.,]?\d", cell)
    }


def parse_numbers(data: bytes, source: str, keys: Sequence[str]) -> list[dict[str, float]]:
    """The rows of a table of numbers under a header, in the order of the columns `keys`.

    A cell that holds no number is NaN. A row that is cut short, or that lacks a key, is left out.
    An empty file has no rows. Raises InputError if there is no such header, or if no row can be read.
    """
    if not (lines := content_lines(decode(data, source))):
        return []
    table = Table(lines, source)
    headers = ([*map(column_name, table.cells(line))] for _, line in lines[:MAX_TITLE_LINES])
    start, names = next(((i, each) for i, each in enumerate(headers, 1) if {*keys} <= {*each}), (0, []))
    if not names:
        raise InputError(f"{source} is damaged: it has no columns of {' and '.join(keys)}.")
    columns = {name: i for i, name in enumerate(names) if name}
    rows = [
        {name: _number_or_nan(table, cells[i]) for name, i in columns.items()}
        for cells in (table.cells(line) for _, line in lines[start:])
        if len(cells) > max(columns.values()) and not any(cells[len(names) :])
    ]
    rows = [row for row in rows if all(math.isfinite(row[key]) for key in keys)]
    if lines[start:] and not rows:
        raise InputError(f"{source} is damaged or half-written: none of its rows can be read.")
    return sorted(rows, key=lambda row: [row[key] for key in keys])


def _number_or_nan(table: Table, cell: str) -> float:
    try:
        return table.number(cell)
    except ValueError:
        return math.nan
