"""A reward file, compiled by numba for every car of a process."""

import ast
import contextlib
import hashlib
import importlib.util
import operator
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from racecar_rl.cache import cached_file
from racecar_rl.race.rewards.host.translation import Translation, Untranslatable, Variable
from racecar_rl.race.rewards.params import Calls, CentreLine

_OBJECT_FIELDS = {
    "objects_distance": "arc",
    "objects_distance_from_center": "off_centre",
    "objects_left_of_center": "is_left",
    "objects_heading": "heading",
    "objects_speed": "speed",
}
_PARAMS = {
    **{key: f"car.{key}" for key in ("x", "y", "heading", "speed", "steps", "progress")},
    **{key: f"[each.{name} for each in objects[i]]" for key, name in _OBJECT_FIELDS.items()},
    "objects_location": "[(each.x, each.y) for each in objects[i]]",
    "steering_angle": "car.steering",
    "sim_time": "car.time",
    "projection_distance": "car.arc",
    "distance_from_center": "car.off_centre",
    "is_left_of_center": "car.is_left",
    "track_width": "car.width",
    "track_length": "lengths[car.course]",
    "waypoints": "[(points[k, 0], points[k, 1]) for k in range(ends[car.course], ends[car.course + 1])]",
    "closest_waypoints": "[int(car.waypoint_behind) + 0, int(car.waypoint_ahead) + 0]",
    "closest_objects": "[int(car.object_behind) + 0, int(car.object_ahead) + 0]",
    "all_wheels_on_track": "car.all_wheels_on",
    "is_offtrack": "car.is_off",
    "is_crashed": "car.is_crashed",
    "is_reversed": "car.course % 2 == 1",
    "object_in_camera": "car.sees_object",
}
"""What `Calls.params` gives for each key."""
_MODULE = """\
import collections, math, numba, numpy as np
compiled, inlined = numba.njit(boundscheck=True), numba.njit(boundscheck=True, inline="always")
Params = collections.namedtuple("Params", {keys})
@compiled
def _real(x):
    if not x > -math.inf: raise ValueError()
    return x
@inlined
def _distance(a, b):
    total = 0.0
    for i in range(len(a)): total += (a[i] - b[i]) ** 2
    return math.sqrt(total)
@compiled
def _hypot(x, y):
    return math.sqrt(float(x) ** 2 + float(y) ** 2)
@numba.njit(cache=True)
def score(cars, objects, points, ends, lengths, arrays, states, owners, rewards):
    tables = ({tables})
    for i in range(len(cars)):
        car = cars[i]
        rewards[i] = _f0(states[owners[i]], tables, Params({params}))
"""


class CompiledReward:
    """Made from an instance that has just been imported. `observe` its calls, and then `compile`."""

    def __init__(self, function: Any, files: set[str], lines: Sequence[CentreLine]) -> None:
        self._translation = Translation(function, files)
        self._first = function.__code__.co_filename, function.__code__.co_firstlineno
        self._variables = list(self._translation.state.values())
        self._initial = [variable.value for variable in self._variables]
        self._kinds = [{type(value)} for value in self._initial]
        self._tables = tuple(np.array(table) for table in self._translation.tables)
        for table in self._tables:
            table.flags.writeable = False
        points = [np.array(line.waypoints) for line in lines]
        ends = np.cumsum([0, *map(len, points)])
        self._lines = np.concatenate(points), ends, np.array([line.length for line in lines])
        self._rows: dict[Any, int] = {}

    def observe(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """The same function. Its calls show which types its variables take."""

        def observed(params: Any) -> Any:
            result = function(params)
            for kinds, variable in zip(self._kinds, self._variables, strict=True):
                kinds.add(type(variable.value))
            return result

        return observed

    def compile(self, calls: Calls) -> None:
        """Raises Untranslatable."""
        for variable, value in self._translation.constants.values():
            if not np.array_equal(variable.value, value):
                raise Untranslatable(
                    self._first, f"{variable.path[-1]} changes, and only numbers can be kept"
                )
        fields = [
            (f"v{n}", np.result_type(*kinds - {type(None)} or [float])) for n, kinds in enumerate(self._kinds)
        ]
        for (_, kind), variable in zip(fields, self._variables, strict=True):
            if kind.kind not in "bif":
                raise Untranslatable(self._first, f"{variable.path[-1]} is kept, and is not always a number")
        flags = [(f"has{n}", np.dtype(bool)) for n in range(len(fields) + 1)]  # a record cannot be empty
        values = (
            *(value or 0 for value in self._initial),
            *(value is not None for value in self._initial),
            False,
        )
        self._start = np.array([values], np.dtype(fields + flags, align=True))
        self._states = self._before = self._start[:0].copy()
        source, places = self._source()
        module = _imported(source)
        self._score, refusal = module.score, Path(module.__file__).with_suffix(".refused")
        try:
            if refusal.exists():  # finding that out takes seconds too
                raise TypeError(refusal.read_text("utf-8"))
            with warnings.catch_warnings(action="ignore"):
                self._score(
                    *calls.part(0, 0), *self._lines, self._tables, self._states, np.zeros(0, int), np.zeros(0)
                )
        except Exception as error:  # numba lets some of Python's own errors through
            if isinstance(error, module.numba.NumbaError):
                refusal.write_text(str(error), "utf-8")
            lines = [int(line) for line in re.findall(rf'{module.__name__}\.py", line (\d+)', str(error))]
            place = next((places[line] for line in lines if line in places), self._first)
            raise Untranslatable(place, "numba cannot compile it") from None

    def __call__(self, keys: Sequence[Any], counts: Sequence[int], calls: Calls) -> np.ndarray:
        """Each key's state gets so many of the calls. From a call that fails, the rewards are NaN."""
        rows = [self._rows.setdefault(key, len(self._rows)) for key in keys]
        if missing := len(self._rows) - len(self._states):
            self._states = np.concatenate(
                [self._states, self._start.repeat(missing)], dtype=self._start.dtype
            )
        self._before, rewards = self._states.copy(), np.full(len(calls.cars), np.nan)
        with contextlib.suppress(Exception):
            self._score(*calls, *self._lines, self._tables, self._states, np.repeat(rows, counts), rewards)
        return rewards

    def hand_back(self, key: Any) -> None:
        """Give the active instance the variables that the key's state had before the last batch."""
        state = self._before[self._rows[key]]
        for n, variable in enumerate(self._variables):
            owner: Any = sys.modules[variable.path[0]]
            for step in variable.path[1:-1]:
                owner = Variable(owner, (step,)).value
            value = state[f"v{n}"].item() if state[f"has{n}"] else None
            (operator.setitem if isinstance(owner, dict) else setattr)(owner, variable.path[-1], value)

    @property
    def keys(self) -> list[Any]:
        return list(self._rows)

    def _source(self) -> tuple[str, dict[int, tuple[str, int]]]:
        """With the place in the user's files that each of its lines came from."""
        translation, tables = self._translation, []
        places: dict[int, tuple[str, int]] = {}
        for n, (table, array) in enumerate(zip(translation.tables, self._tables, strict=True)):
            row = "x" if array.ndim == 1 else "".join(f"x[{k}], " for k in range(array.shape[-1]))
            tables.append(
                f"arrays[{n}]" if isinstance(table, np.ndarray) else f"[({row}) for x in arrays[{n}]]"
            )
        keys = sorted(translation.keys | {"x"})
        source = _MODULE.format(
            keys=keys,
            tables="".join(f"{x}, " for x in tables),
            params=", ".join(_PARAMS[key] for key in keys),
        )
        for file, function in translation.functions:
            first, text = source.count("\n") + 1, ast.unparse(ast.fix_missing_locations(function))
            pairs = zip(_statements(ast.parse(text)), _statements(function), strict=True)
            places |= {first + ours.lineno: (file, theirs.lineno) for ours, theirs in pairs}
            # Counting the references to a list that is passed takes ten times as long as a distance does.
            is_small = len(_statements(function)) <= 8 and not re.search(r"\b(_f\d+\(|for |try:)", text[6:])
            source += f"@{'inlined' if is_small else 'compiled'}\n{text}\n"
        return source, places


def _statements(node: ast.AST) -> list[ast.stmt]:
    return [each for each in ast.walk(node) if isinstance(each, ast.stmt)]


def _imported(source: str) -> Any:
    """From a file in the user's cache, beside which numba keeps the machine code."""
    name = f"reward_{hashlib.sha256((metadata.version('numba') + source).encode()).hexdigest()[:16]}"
    path = cached_file(f"compiled-rewards/{name}.py", source)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
