"""From Python's keywords to options. A class becomes its import path, and a reward function a file."""

import ast
import hashlib
import inspect
import symtable
import textwrap
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from racecar_rl.cache import cached_file
from racecar_rl.errors import InputError


def flags_of(keywords: Mapping[str, Any]) -> dict[str, object]:
    flags: dict[str, object] = dict(keywords)
    for name, value in keywords.items():
        if name == "reward" and callable(value):
            flags[name] = _reward_file(value)
        elif isinstance(value, type):
            flags[name] = f"{value.__module__}:{value.__qualname__}"
        elif isinstance(value, Mapping):
            flags[name] = [f"{key}={item}" for key, item in value.items()]
    return flags


def _reward_file(function: Callable[..., float]) -> Path:
    """Its source with all that it uses. Rewards run in other processes, and a run keeps a copy of its own."""
    if not isinstance(function, FunctionType):
        raise InputError(f"reward cannot be {function!r:.80}: it should be a plain function, or a file.")
    text = "\n\n".join(_statements("reward_function", function, function.__module__, {})) + "\n"
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return cached_file(f"rewards/{digest}/reward_function.py", text)


def _statements(name: str, value: Any, home: str, written: dict[str, Any]) -> Iterator[str]:
    """Python that gives `name` that value. It copies what the module `home` defines, and imports the rest."""
    if name in written:
        if written[name] is not value:
            raise InputError(f"The reward uses two different things called {name}. Rename one.")
        return
    written[name] = value
    if isinstance(value, ModuleType):
        yield f"import {value.__name__}" + f" as {name}" * (name != value.__name__)
    elif isinstance(value, FunctionType) and value.__module__ == home:
        source = _source(value)
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        visible = value.__globals__ | {free: cell.cell_contents for free, cell in cells}
        for used in dict.fromkeys(_global_names(symtable.symtable(source, name, "exec"))):
            if used in visible:
                yield from _statements(used, visible[used], home, written)
        is_lambda = value.__name__ == "<lambda>"
        alias = f"\n\n{name} = {value.__name__}" * (name != value.__name__)
        yield f"{name} = ({source})" if is_lambda else source + alias
    elif getattr(value, "__module__", None) not in (home, "__main__", None) and hasattr(value, "__name__"):
        yield f"from {value.__module__} import {value.__name__} as {name}"
    elif isinstance(value, np.ndarray):
        yield f"import numpy\n{name} = numpy.array({_literal(name, value.tolist())}, {str(value.dtype)!r})"
    else:
        yield f"{name} = {_literal(name, value.item() if isinstance(value, np.generic) else value)}"


def _source(function: FunctionType) -> str:
    try:
        if function.__name__ != "<lambda>":
            return textwrap.dedent(inspect.getsource(function)).rstrip()
        nodes = ast.walk(ast.parse("".join(inspect.findsource(function)[0])))
        (node,) = (
            x for x in nodes if isinstance(x, ast.Lambda) and x.lineno == function.__code__.co_firstlineno
        )
    except (OSError, ValueError, SyntaxError):
        raise InputError(
            f"The source of {function.__name__} cannot be found. Give the reward as a file."
        ) from None
    return ast.unparse(node)


def _global_names(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (each.get_name() for each in table.get_symbols() if each.is_global() and each.is_referenced())
    for child in table.get_children():
        yield from _global_names(child)


def _literal(name: str, value: Any) -> str:
    try:
        ast.literal_eval(repr(value))
    except (ValueError, SyntaxError):
        raise InputError(
            f"The reward uses {name}, a {type(value).__name__} that cannot be written out. Only modules, "
            "functions, arrays and plain values can. Give the reward as a file."
        ) from None
    return repr(value)
