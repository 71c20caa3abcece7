"""The numbers in a track file, which is a NumPy array or CSV as people save it."""

import io
import math
import re
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.settings.table import MAX_TITLE_LINES, Table, content_lines, readings_of
from racecar_rl.settings.text import decode

MAX_WAYPOINTS = 20_000
COLUMNS = "6 columns: centre x, y, inner border x, y, outer border x, y"

_DELIMITERS = "\t;| ,"
_POINTS, _POINT_WIDTHS = "x and y, and then perhaps its width, or its widths to the right and left", (2, 3, 4)
_METRES = re.compile(r'(?<=\d) ?m(?= *([,;\t|"]|$))', re.MULTILINE)
"""After a number, as a spreadsheet's number format adds it."""
_HEADINGS = [(line, axis) for line in ("cent", "inner", "outer") for axis in "xy"]


def parse_table(data: bytes, source: str) -> tuple[np.ndarray, Sequence[str]]:
    """(N, 6) float64, and what a message should call each row."""
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        rows = _parse_npy(data, source)
        return rows, [f"row {row}" for row in range(len(rows))]
    try:
        text = decode(data, source)
    except InputError:
        raise InputError(f"{source} is neither a .npy array nor CSV.") from None
    return _parse_csv(text, source)


class Points(NamedTuple):
    points: np.ndarray
    widths: np.ndarray
    """For each point, nothing, or the road's width, or its widths to the right and to the left."""
    places: list[str]


def parse_points(data: bytes, source: str) -> Points:
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        rows = _parse_npy(data, source, _POINT_WIDTHS, _POINTS)
        places = [f"row {row}" for row in range(len(rows))]
    else:
        header, body = _header_and_body(decode(data, source), source, _point_columns, _POINTS)
        named = list(_point_columns(header).values())
        columns = named or _plain_columns(body, source, _POINT_WIDTHS, _POINTS)
        rows, places = _values(body, columns, header if named else [], source), list(body)
    if not (is_finite := np.isfinite(rows).all(axis=1)).all():
        raise InputError(f"{source}, {places[is_finite.argmin()]}: a value is NaN or infinite.")
    return Points(rows[:, :2], rows[:, 2:], places)


def _check_count(count: int, source: str) -> None:
    if not 2 <= count <= MAX_WAYPOINTS:
        raise InputError(f"{source}: a track needs 2 to {MAX_WAYPOINTS:,} rows of numbers, not {count:,}.")


def _parse_npy(data: bytes, source: str, widths: Container[int] = (6,), wanted: str = COLUMNS) -> np.ndarray:
    file, npy = io.BytesIO(data), np.lib.format
    try:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, by_column, dtype = read_header(file)
    except Exception:  # the header is a Python literal, and fails in as many ways
        raise InputError(f"{source} is a damaged .npy file: its header cannot be read.") from None
    if dtype.kind not in "fiu":
        raise InputError(f"{source} holds values of type {dtype}, and a track needs plain numbers.")
    if len(shape) != 2 or shape[1] not in widths:
        raise InputError(f"{source} holds an array of shape {shape}, and a track needs {wanted}.")
    _check_count(shape[0], source)
    if len(data) - file.tell() < math.prod(shape) * dtype.itemsize:
        raise InputError(f"{source} is cut short: it ends before its {shape[0]} rows do.")
    values = np.frombuffer(data, dtype, math.prod(shape), file.tell())
    with np.errstate(all="ignore"):
        return values.reshape(shape, order="F" if by_column else "C").astype(np.float64, order="C")


def _header_and_body(
    text: str, source: str, names: Callable[[list[str]], object], wanted: str
) -> tuple[list[str], dict[str, list[str]]]:
    """The cells of each row of numbers are under the row's place. `names` tells a header from a title."""
    text = _METRES.sub("", text)
    if len(lines := content_lines(text)) > 2 * MAX_WAYPOINTS:
        _check_count(len(lines), source)
    if not any(re.search(r"\d", line) for _, line in lines):
        raise InputError(f"{source} has no rows of numbers. A track needs {wanted}.")
    table = Table(lines, source, _DELIMITERS)

    header: list[str] = []
    body: dict[str, list[str]] = {}
    for place, cells in ((f"line {number}", table.cells(line)) for number, line in lines):
        if not body and _is_heading(cells, wanted == COLUMNS):
            header = cells if names(cells) or not names(header) else header
        elif cells != header:
            body[place] = cells
    if not body:
        raise InputError(f"{source} has no rows of numbers. A track needs {wanted}.")
    _check_count(len(body), source)
    if not names(header):
        header = _commented_header(text, table, next(iter(body.values())), names) or header
    return header, body


def _commented_header(
    text: str, table: Table, row: list[str], names: Callable[[list[str]], object]
) -> list[str]:
    """NumPy writes a header as a comment. Unlike other comments, it has a name for each value of a row."""
    for line in text.split("\n", MAX_TITLE_LINES)[:MAX_TITLE_LINES]:
        if comment := re.fullmatch(r' *("?)#+(.*)', line):
            cells = table.cells(comment[1] + comment[2])
            spare = sum(map(bool, cells)) - sum(map(bool, row))
            # Spaces split any sentence into enough cells.
            if names(cells) and (spare == 0 if table.delimiter == " " else spare >= 0):
                return cells
    return []


def _parse_csv(text: str, source: str) -> tuple[np.ndarray, list[str]]:
    header, body = _header_and_body(text, source, _named_columns, COLUMNS)
    named = _named_columns(header)
    return _values(body, named or _plain_columns(body, source), header if named else [], source), list(body)


def _values(body: dict[str, list[str]], columns: Sequence[int], header: list[str], source: str) -> np.ndarray:
    rows = np.empty((len(body), len(columns)))
    for row, (place, cells) in zip(rows, body.items(), strict=True):
        if header and any(cells[len(header) :]):
            raise InputError(f"{source}, {place} has more values than the header has names.")
        for i, column in enumerate(columns):
            cell = cells[column] if column < len(cells) else ""
            if (number := _number(cell)) is None:
                raise InputError(f"{source}, {place}, column {column + 1}: {cell!r:.40} is not a number.")
            row[i] = number
    return rows


def _number(cell: str) -> float | None:
    """No track is a kilometre across, so a number's only comma or point is its decimal mark."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        readings = readings_of(cell)
        return readings.get("." if "." in cell else ",", next(iter(readings.values()), None))


def _numbers(cells: list[str]) -> int:
    return sum(_number(cell) is not None for cell in cells)


def _is_heading(cells: list[str], has_borders: bool) -> bool:
    """A title or header. A first row with a typing error is neither, and must not vanish."""
    filled = list(filter(None, cells))
    if filled[-6:] == list("012345") or filled in map(list, ("01", "012", "0123")):  # as pandas names them
        return True
    return _numbers(filled) * 2 < max(len(filled), 4 if has_borders else 2)


def _named_columns(header: list[str]) -> list[int]:
    """Where a header such as centre_x or "Inner Y (m)" puts each of the six. Empty if it does not say."""
    words = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower() for cell in header]
    found = [
        [i for i, cell in enumerate(words) if line in cell and axis in re.split(r"[^a-z]", cell)]
        for line, axis in _HEADINGS
    ]
    columns = [places[0] for places in found if len(places) == 1]
    return columns if len(set(columns)) == len(_HEADINGS) else []


def _point_columns(header: list[str]) -> dict[str, int]:
    """From a header such as F1TENTH's "x_m,y_m,w_tr_right_m,w_tr_left_m". Empty without x and y."""
    words = [re.split(r"[^a-z]", cell.lower()) for cell in header]
    found = {
        name: [i for i, each in enumerate(words) if name in each]
        for name in ("x", "y", "right", "left", "width")
    }
    columns = {name: places[0] for name, places in found.items() if len(places) == 1}
    wanted = ("x", "y", "right", "left") if {"right", "left"} <= columns.keys() else ("x", "y", "width")
    if not {"x", "y"} <= columns.keys() or columns["x"] == columns["y"]:  # a title may mention both
        return {}
    return {name: columns[name] for name in wanted if name in columns}


def _plain_columns(
    body: dict[str, list[str]], source: str, widths: Container[int] = (6,), wanted: str = COLUMNS
) -> list[int]:
    """The filled columns, without a first one that only counts the rows."""
    filled = {place: [i for i, cell in enumerate(cells) if cell] for place, cells in body.items()}
    columns = next(iter(filled.values()))
    counter = [cells[columns[0]] if columns and columns[0] < len(cells) else "" for cells in body.values()]
    has_index = len(columns) - 1 in widths and any(
        counter == [str(start + i) for i in range(len(counter))] for start in (0, 1)
    )
    for place, cells in filled.items():
        if len(cells) != len(columns) or len(cells) - has_index not in widths:
            is_centre_line = wanted == COLUMNS and len(cells) == len(columns) and len(cells) in _POINT_WIDTHS
            hint = " `racecar tracks build` makes one from a centre line." * is_centre_line
            raise InputError(f"{source}, {place} has {len(cells)} values, and a track needs {wanted}.{hint}")
    return columns[has_index:]
