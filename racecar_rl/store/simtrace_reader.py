"""Reads a simtrace: DeepRacer's CSV, the same after a spreadsheet, or a log with SIM_TRACE_LOG lines."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.race.status import Status
from racecar_rl.settings.text import MEGABYTE, decode, read_bytes
from racecar_rl.store.simtrace import HEADER

MAX_FILE_SIZE = 128 * MEGABYTE
MAX_VALUE = 1e9
_MAX_TIME = 1e11
"""Old simulators wrote Unix time."""

TRACE = np.dtype(
    [
        *((name, "i8") for name in ("episode", "steps", "closest_waypoint")),
        *((name, "f8") for name in ("x", "y", "yaw", "steer", "throttle", "reward", "progress", "track_len")),
        ("all_wheels_on_track", "?"),
        ("episode_status", "i1"),
        ("tstamp", "f8"),
    ]
)
"""The columns that are read, in DeepRacer's units. A `tstamp` that is missing or is no number reads as 0."""

_COLUMNS: tuple[str, ...] = TRACE.names or ()
_REQUIRED = _COLUMNS[:-1]
_USUAL_ORDER = HEADER.strip().lower().split(",")
_FEWEST_COLUMNS = _USUAL_ORDER.index("episode_status") + 1
_ALIASES = {"steering_angle": "steer", "speed": "throttle", "on_track": "all_wheels_on_track"}
"""deepracer-utils renames these."""
_STATUSES = {status.trace_name: status for status in Status if status is not Status.IDLE}
_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_LOG_LINE = re.compile(r'SIM_TRACE_LOG: *([^"\\]*)')
_ACTION = re.compile(r"\[[^\[\]]{0,100}\]")
_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 50

Lines = list[tuple[int, str]]


def read_simtrace(path: Path) -> np.ndarray:
    """TRACE [row]."""
    return parse_simtrace(decode(read_bytes(path, MAX_FILE_SIZE), str(path)), str(path))


def parse_simtrace(text: str, source: str) -> np.ndarray:
    try:
        rows = _as_written(text)
    except (ValueError, KeyError):
        rows = _line_by_line(text, source)
    return rows[np.append(True, rows[1:] != rows[:-1])]  # some logs hold every line twice


def _as_written(text: str) -> np.ndarray:
    """A file just as a simulator wrote it, read several times faster. Raises an error for any other."""
    header, *lines = text.rstrip("\n").split("\n")
    if not lines or header.lower().split(",")[:_FEWEST_COLUMNS] != _USUAL_ORDER[:_FEWEST_COLUMNS]:
        raise ValueError
    words: dict[str, Mapping[str, Any]] = {"all_wheels_on_track": _TRUTH, "episode_status": _STATUSES}
    kinds = [(name, "O" if name in words else "f8") for name in _COLUMNS]
    cells = np.loadtxt(lines, kinds, None, ",", usecols=[*map(_USUAL_ORDER.index, _COLUMNS)], ndmin=1)
    rows = np.empty(len(cells), TRACE)
    for name in _COLUMNS:
        if name in words:
            meanings = {word: words[name][word.lower()] for word in set(cells[name])}
            rows[name] = [meanings[word] for word in cells[name]]
            continue
        if not np.abs(cells[name]).max() <= (_MAX_TIME if name == "tstamp" else MAX_VALUE):
            raise ValueError
        rows[name] = cells[name]
        if (rows[name] != cells[name]).any():  # not a whole number
            raise ValueError
    return rows


def _line_by_line(text: str, source: str) -> np.ndarray:
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if _has_content(line)]
    if "SIM_TRACE_LOG:" in text:
        lines = [(n, match[1]) for n, line in lines if (match := _LOG_LINE.search(line))]
    try:
        rows = np.fromiter(_rows(lines, source), TRACE)
    except csv.Error as error:
        raise InputError(f"{source} is not valid CSV: {error}.") from None
    if len(rows) == 0:
        raise InputError(f"{source} has a header, but no steps.")
    return rows


def _has_content(line: str) -> bool:
    """A spreadsheet's error, such as #N/A, is no comment."""
    return bool(line.strip(f'{_DELIMITERS} "\x1a')) and not re.match(r"\s*#(?![A-Z/0]+[!?,;\t])", line)


def _rows(lines: Lines, source: str) -> Iterator[tuple[Any, ...]]:
    delimiter = max(_DELIMITERS, key=lambda each: sum(len(_cells(line, each)) for _, line in lines[-20:]))
    names, body = _split_header(lines, delimiter, source)
    fields = [(name, names.index(name), _reader(name)) for name in _COLUMNS if name in names]
    absent = (0.0,) * (len(_COLUMNS) - len(fields))
    for number, line in body:
        cells, row = _cells(line, delimiter), []
        for name, column, read in fields:
            cell = cells[column] if column < len(cells) else ""
            try:
                row.append(read(_plain(cell, delimiter) if "," in cell else cell))
            except ValueError as error:
                if _names(cells) == names:  # files joined end to end
                    break
                cause = f"{cell!r:.40} is {error}" if cell else "the value is missing."
                raise InputError(f"{source}, line {number}, column {name}: {cause}") from None
        else:
            yield (*row, *absent)


def _split_header(lines: Lines, delimiter: str, source: str) -> tuple[list[str], Lines]:
    """The names of the columns, and the lines after any title and header."""
    for i, (number, line) in enumerate(lines[:_MAX_TITLE_LINES]):
        cells = _cells(line, delimiter)
        names = _names(cells)
        if len(set(names) & set(_USUAL_ORDER)) >= 4:
            for name in _REQUIRED:
                if names.count(name) != 1:
                    problem = "more than one" if name in names else "no"
                    raise InputError(f"{source}, line {number}: there is {problem} column called {name}.")
            return names, lines[i + 1 :]
        if len(cells) >= _FEWEST_COLUMNS and cells[0].isdigit():
            return _USUAL_ORDER, lines[i:]
    raise InputError(
        f"{source} is not a simtrace. It has neither a header such as {HEADER[:30]}..., "
        f"nor SIM_TRACE_LOG lines of {_FEWEST_COLUMNS} or more values."
    )


def _cells(line: str, delimiter: str) -> list[str]:
    """A continuous action is not quoted, and may hold a comma."""
    line = _ACTION.sub("action", line) if "[" in line else line
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _names(cells: list[str]) -> list[str]:
    return [_ALIASES.get(name, name) for name in map(_word, cells)]


def _word(cell: str) -> str:
    return re.sub(r"[ _-]+", "_", cell.lower())


def _plain(cell: str, delimiter: str) -> str:
    """A number without decimal commas or thousands separators. One that could be either is left to fail."""
    if "." in cell:
        thousands = "," if cell.index(",") < cell.index(".") else "."
        return cell.replace(thousands, "").replace(",", ".")
    is_ambiguous = delimiter == "," and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell)
    return cell if is_ambiguous else cell.replace(",", ".")


def _reader(name: str) -> Callable[[str], Any]:
    if name == "episode_status":
        return _status
    return _time if name == "tstamp" else {"b": _truth, "i": _whole, "f": _number}[TRACE[name].kind]


def _time(cell: str) -> float:
    try:
        return value if abs(value := float(cell)) <= _MAX_TIME else 0.0
    except ValueError:
        return 0.0


def _number(cell: str) -> float:
    try:
        value = float(cell.replace("\u2212", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) <= MAX_VALUE:
        raise ValueError(f"not a plain number of at most {MAX_VALUE:,.0f}.")
    return value


def _whole(cell: str) -> int:
    if not (value := _number(cell)).is_integer():
        raise ValueError("not a whole number.")
    return int(value)


def _truth(cell: str) -> bool:
    if cell.lower() not in _TRUTH:
        raise ValueError("neither True nor False.")
    return _TRUTH[cell.lower()]


def _status(cell: str) -> Status:
    if (word := cell if cell in _STATUSES else _word(cell)) not in _STATUSES:
        raise ValueError(f"not a status.{did_you_mean(cell[:40], _STATUSES)}")
    return _STATUSES[word]
