"""Reads a simtrace: DeepRacer's CSV, the same after a spreadsheet, or a log with SIM_TRACE_LOG lines."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.race.status import Status
from racecar_rl.settings.table import MAX_TITLE_LINES, Lines, Table, column_name, content_lines
from racecar_rl.settings.text import MEGABYTE, decode, read_bytes
from racecar_rl.store.interface import Store
from racecar_rl.store.simtrace import HEADER

MAX_FILE_SIZE = 128 * MEGABYTE
MAX_VALUE = 1e9
_MAX_TIME = 1e11
"""Old simulators wrote Unix time."""
_FIRST_STEPS = 2
"""An episode's first row is step 0, 1 or 2, depending on the simulator's age."""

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
_STATUS_COLUMN = _USUAL_ORDER.index("episode_status")
"""The logs of 2019 end before it."""
_ALIASES = {"steering_angle": "steer", "speed": "throttle", "on_track": "all_wheels_on_track"}
"""deepracer-utils renames these."""
_STATUSES = {status.trace_name: status for status in Status if status is not Status.IDLE}
_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_LOG_LINE = re.compile(r'SIM_TRACE_LOG: *([^"\\]*)')
_ACTION = re.compile(r"\[[^\[\]\n]{0,100}\]")
_LOG_FILE = re.compile(r"(?!.*sagemaker[^/]*$).*\.log")
_TRACE_FILES = (
    r".*training-simtrace/.*\.csv",
    r".*(simtrace|iteration).*\.csv",
    r".*training.*\.log",
    r".*\.log",
)
"""What to read in an archive: the first kind that it holds. Its logs repeat what its CSV files say."""


def read_simtrace(path: Path) -> np.ndarray:
    """TRACE [row]."""
    return parse_simtrace(decode(read_bytes(path, MAX_FILE_SIZE), str(path)), str(path))


def is_log(key: str) -> bool:
    """Whether it may be the simulator's log, which holds the trace too."""
    return bool(_LOG_FILE.fullmatch(key))


def read_archived_traces(archive: Store) -> np.ndarray:
    """TRACE [row] of all the training in an archive, or else of all its races."""
    names = [key for key in archive.list() if key.endswith(".csv") or is_log(key)]
    keys = next(
        filter(None, ([key for key in names if re.fullmatch(kind, key)] for kind in _TRACE_FILES)), []
    )
    keys.sort(key=lambda key: re.sub(r"\d+", lambda digits: digits[0].zfill(20), key))
    files = {archive.where(key): archive.get(key) or b"" for key in keys}
    if sum(map(len, files.values())) > MAX_FILE_SIZE:
        raise InputError(
            f"{archive.location} holds more than the limit of {MAX_FILE_SIZE // MEGABYTE} MB of traces. "
            "Unpack it, and name one of them."
        )
    texts = ((source, decode(data, source)) for source, data in files.items())
    traces = [
        parse_simtrace(text, source)
        for source, text in texts
        if ("SIM_TRACE_LOG:" in text if is_log(source) else "\n" in text.strip())  # a job may log no step
    ]
    if not traces:
        raise InputError(f"{archive.location} holds no simtrace, and no log with SIM_TRACE_LOG lines.")
    return np.concatenate(traces)


def parse_simtrace(text: str, source: str) -> np.ndarray:
    """TRACE [row], in the order of driving."""
    try:
        rows = _as_written(text)
    except (ValueError, KeyError):
        rows = _line_by_line(text, source)
    return _in_order(rows[np.append(True, rows[1:] != rows[:-1])], source)  # some logs hold every line twice


def _in_order(rows: np.ndarray, source: str) -> np.ndarray:
    """Undoes a spreadsheet's sorting. Episodes that are whole keep their order."""
    breaks = (np.diff(rows["episode"]) != 0) | (np.diff(rows["steps"]) <= 0)
    if breaks.sum() < len(np.unique(rows["episode"])):
        return rows
    ordered = rows[np.lexsort((rows["steps"], rows["episode"]))]
    ordered = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if (np.diff(ordered["episode"]) | np.diff(ordered["steps"])).all():
        return ordered
    # Several jobs or workers use the same numbers, which is clear only if each episode stands in one piece.
    starts = rows["steps"][1:] <= _FIRST_STEPS
    strays = breaks & ~starts & (np.diff(rows["steps"]) != 1)
    if strays.sum() > (breaks & starts).sum():
        raise InputError(
            f"{source}: the rows are not in the order of driving, and cannot be put back, since several "
            "episodes share a number. Use each worker's trace as it was written."
        )
    return rows


def _as_written(text: str) -> np.ndarray:
    """A file just as a simulator wrote it, read several times faster. Raises an error for any other."""
    header, *lines = text.rstrip("\n").split("\n")
    if not lines or header.lower().split(",")[: _STATUS_COLUMN + 1] != _USUAL_ORDER[: _STATUS_COLUMN + 1]:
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
    # A continuous action is not quoted, and may hold a comma.
    lines = content_lines(_ACTION.sub("action", text))
    if "SIM_TRACE_LOG:" in text:
        lines = [(n, match[1]) for n, line in lines if (match := _LOG_LINE.search(line))]
    try:
        table = Table(lines, source)
    except InputError:
        raise _not_a_trace(source) from None
    names, body = _split_header(table)
    rows = np.fromiter(_rows(table, names, body), TRACE)
    if len(rows) == 0:
        raise InputError(f"{source} has a header, but no steps.")
    if "episode_status" not in names:
        _modernise(rows)
    return rows


def _modernise(rows: np.ndarray) -> None:
    """The logs of 2019 give angles in radians, and say only that an episode is done, not why."""
    finished = (rows["episode_status"] == Status.OFF_TRACK) & (rows["progress"] >= 100)
    rows["episode_status"][finished] = Status.LAP_COMPLETE
    for name, largest in (("yaw", 2 * math.pi), ("steer", math.pi / 3)):
        if np.abs(rows[name]).max() <= largest + 0.01:  # else a tool has converted them
            rows[name] = np.degrees(rows[name])


def _rows(table: Table, names: list[str], body: Lines) -> Iterator[tuple[Any, ...]]:
    wanted = [name if name in names or name != "episode_status" else "done" for name in _COLUMNS]
    fields = [(name, names.index(name), _reader(name, table)) for name in wanted if name in names]
    absent = (0.0,) * (len(_COLUMNS) - len(fields))
    for number, line in body:
        cells, row = table.cells(line), []
        for name, column, read in fields:
            cell = cells[column] if column < len(cells) else ""
            try:
                row.append(read(cell))
            except ValueError as error:
                if _names(cells) == names:  # files joined end to end
                    break
                cause = f"{cell!r:.40} is {error}" if cell else "the value is missing."
                raise InputError(f"{table.source}, line {number}, column {name}: {cause}") from None
        else:
            yield (*row, *absent)


def _split_header(table: Table) -> tuple[list[str], Lines]:
    """The names of the columns, and the lines after any title and header."""
    for i, (number, line) in enumerate(table.lines[:MAX_TITLE_LINES]):
        cells = table.cells(line)
        names = _names(cells)
        if len(set(names) & set(_USUAL_ORDER)) >= 4:
            is_old = [*filter(None, names)] == _USUAL_ORDER[:_STATUS_COLUMN]
            for name in _REQUIRED[:-1] if is_old else _REQUIRED:
                if names.count(name) != 1:
                    problem = "more than one" if name in names else "no"
                    raise InputError(
                        f"{table.source}, line {number}: there is {problem} column called {name}."
                    )
            body = table.lines[i + 1 :]
            has_units = bool(body) and not re.search(r"\d", body[0][1])
            return names, body[has_units:]
        if len(cells) >= _STATUS_COLUMN and cells[0].isdigit():
            is_old = not any(any(table.cells(each)[_STATUS_COLUMN:]) for _, each in table.lines[i : i + 5])
            return _USUAL_ORDER[:_STATUS_COLUMN] if is_old else _USUAL_ORDER, table.lines[i:]
    raise _not_a_trace(table.source)


def _not_a_trace(source: str) -> InputError:
    return InputError(
        f"{source} is not a simtrace. It has neither a header such as {HEADER[:30]}..., "
        f"nor SIM_TRACE_LOG lines of {_STATUS_COLUMN} or more values."
    )


def _names(cells: list[str]) -> list[str]:
    return [_ALIASES.get(name, name) for name in map(column_name, cells)]


def _reader(name: str, table: Table) -> Callable[[str], Any]:
    if name in (words := {"episode_status": _status, "done": _ending, "all_wheels_on_track": _truth}):
        return words[name]
    return partial(_time if name == "tstamp" else _whole if TRACE[name].kind == "i" else _number, table)


def _time(table: Table, cell: str) -> float:
    try:
        return value if abs(value := table.number(cell)) <= _MAX_TIME else 0.0
    except ValueError:
        return 0.0


def _number(table: Table, cell: str) -> float:
    if not abs(value := table.number(cell)) <= MAX_VALUE:
        raise ValueError(f"not a plain number of at most {MAX_VALUE:,.0f}.")
    return value


def _whole(table: Table, cell: str) -> int:
    if not (value := _number(table, cell)).is_integer():
        raise ValueError("not a whole number.")
    return int(value)


def _ending(done: str) -> Status:
    return Status.OFF_TRACK if _truth(done) else Status.IN_PROGRESS


def _truth(cell: str) -> bool:
    if cell.lower() not in _TRUTH:
        raise ValueError("neither True nor False.")
    return _TRUTH[cell.lower()]


def _status(cell: str) -> Status:
    if (word := cell if cell in _STATUSES else column_name(cell)) not in _STATUSES:
        raise ValueError(f"not a status.{did_you_mean(cell[:40], _STATUSES)}")
    return _STATUSES[word]
