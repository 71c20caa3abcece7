"""The variables of a reward file's modules, saved so that a fresh import can go on where they were.

Importing makes the functions, classes, loggers and open files again. So these definitions are saved as their
places in the import's order, and only the values that they hold are pickled.
"""

import contextlib
import functools
import io
import logging
import pickle
import threading
from collections.abc import Collection, Iterator
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

_FIXTURES = (ModuleType, CellType, io.IOBase, logging.Handler, property, classmethod, type(threading.Lock()))
_FUNCTION_SLOTS = ("__defaults__", "__kwdefaults__")


class Definition(NamedTuple):
    value: Any
    has_variables: bool


Definitions = dict[tuple[str, int], Definition]
"""By module and place."""


def definitions_in(module: ModuleType, user_modules: Collection[str]) -> Definitions:
    """Of a module that has just been imported."""
    found: dict[int, Definition] = {}
    waiting: list[Any] = [module]
    seen = set()
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, type | FunctionType):
            is_users = value.__module__ in user_modules
        else:
            is_users = value is module or isinstance(value, CellType)
        if is_users:
            found[id(value)] = Definition(value, has_variables=True)
            waiting += _variables(value).values()
            waiting += value.__closure__ or () if isinstance(value, FunctionType) else ()
        elif type(value).__module__ in user_modules:  # data, which may hold a file
            waiting += getattr(value, "__dict__", {}).values()
        elif isinstance(value, _FIXTURES) or (callable(value) and not isinstance(value, functools.partial)):
            found[id(value)] = Definition(value, has_variables=False)
            if isinstance(value, staticmethod | classmethod):
                waiting.append(value.__func__)
    return {(module.__name__, place): each for place, each in enumerate(found.values())}


def save_variables(definitions: Definitions) -> bytes:
    places = {id(each.value): place for place, each in definitions.items()}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> Any:
            return places.get(id(value))

    file = io.BytesIO()
    variables = {place: _variables(each.value) for place, each in definitions.items() if each.has_variables}
    Pickler(file).dump(variables)
    return file.getvalue()


def restore_variables(definitions: Definitions, saved: bytes) -> None:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: Any) -> Any:
            return definitions[place].value

    for place, variables in Unpickler(io.BytesIO(saved)).load().items():
        holder = definitions[place].value
        present = _variables(holder)
        for name in present.keys() - variables.keys():
            delattr(holder, name)
        for name, value in variables.items():
            if name not in present or present[name] is not value:  # an Enum lets no member be set
                setattr(holder, name, value)


def _variables(holder: Any) -> dict[str, Any]:
    return dict(_attributes(holder))


def _attributes(holder: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(holder, CellType):
        with contextlib.suppress(ValueError):  # it is empty
            yield "cell_contents", holder.cell_contents
        return
    if isinstance(holder, FunctionType):
        yield from ((name, getattr(holder, name)) for name in _FUNCTION_SLOTS)
    for name, value in vars(holder).items():
        if not (name.startswith("__") and name.endswith("__")) and name != "_abc_impl":
            yield name, value
