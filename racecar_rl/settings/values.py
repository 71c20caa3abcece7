"""One value, as a person or a file spells it, turned into its declared type or into a clear error."""

import contextlib
import functools
import re
import reprlib
import unicodedata
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from racecar_rl.errors import InputError, did_you_mean

_brief = reprlib.Repr()
_brief.maxstring = 80


def parse_value(value: Any, kind: Any, where: str) -> Any:
    """`value` as the type `kind`. `where` is the flag, or the file and key, that an error blames."""
    try:
        return _adapter(kind).validate_python(_respell(value, kind))
    except ValidationError as error:
        first = error.errors()[0]
        value, cause = first["input"], first["msg"].removeprefix("Value error, ").partition(", unable to")[0]
        cause = re.sub(r"^(Input|Tuple|String) ", "it ", cause).replace(" after validation", "")
        if first["type"] == "tuple_type":
            cause = "it should be a list"
        elif first["type"].startswith("bool"):
            cause = "it should be true or false"
    except _Misspelt as error:
        value, cause = error.args
    hint = did_you_mean(value[:100], choices(kind)) if isinstance(value, str) else ""
    raise InputError(f"{where} cannot be {_brief.repr(value)}: {cause}.{hint}")


def bare(kind: Any) -> Any:
    """A type without its constraints, and without `| None`."""
    return bare(get_args(kind)[0]) if get_origin(kind) in (Annotated, Union, UnionType) else kind


def item_type(kind: Any) -> Any:
    """The type of a list's items. None for anything but a list."""
    arguments = get_args(bare(kind))
    return bare(arguments[0]) if Ellipsis in arguments else None


def is_pair(kind: Any) -> bool:
    return get_origin(kind) is tuple and item_type(kind) is None


def choices(kind: Any) -> tuple[str, ...]:
    """What a choice, or each item of a list of choices, may be."""
    kind = item_type(kind) or bare(kind)
    return get_args(kind) if get_origin(kind) is Literal else ()


def spell(value: Any) -> str:
    """The text that parses back to `value`, as a launch argument would give it."""
    if isinstance(value, tuple):
        return (";" if value and isinstance(value[0], tuple) else ",").join(map(spell, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


class _Misspelt(Exception):
    """Holds a value and what is wrong with it."""


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))


def _respell(value: Any, kind: Any) -> Any:
    """Undo the spellings that pydantic does not know. What is simply wrong is left for it to refuse."""
    if isinstance(value, str | PurePath):
        value = str(value).strip()
        if re.search(r"[\x00-\x1f\x7f]", value):
            raise _Misspelt(value, "it holds a control character")
        if _is_optional(kind) and value.lower() in ("", "none"):
            return None
    kind = bare(kind)
    if item := item_type(kind):
        return [_respell(part, item) for part in _items(value, item)]
    if is_pair(kind):
        parts = value.strip("()[]").split(",") if isinstance(value, str) else value
        if not isinstance(parts, list | tuple) or len(parts) != 2:
            raise _Misspelt(value, "it should be two numbers with a comma between")
        if get_args(kind)[1] is int and re.fullmatch(r"0,([2-9]|\d\d+)", str(value)):
            raise _Misspelt(
                value, f"it looks like one number. Write {value.replace(',', '.')},1 with its lane"
            )
        return list(map(_respell, parts, get_args(kind)))
    if kind in (int, float) and isinstance(value, bool):
        raise _Misspelt(value, "it should be a number")
    if kind in (int, float) and isinstance(value, str):
        value = unicodedata.normalize("NFKC", value).replace("\u2212", "-")
        _refuse_separators(value, kind)
    if kind is int and isinstance(value, str) and not value.isdecimal():
        with contextlib.suppress(ValueError):
            return float(value)  # such as 1e6
    if kind is str and value == "":
        raise _Misspelt(value, "it should not be empty")
    if kind is str and type(value) in (int, float):
        return str(value)
    if isinstance(value, str):
        return next((choice for choice in choices(kind) if _fold(choice) == _fold(value)), value)
    return value


def _refuse_separators(number: str, kind: type) -> None:
    """A comma or a point marks decimals in some countries and thousands in others."""
    plain = []
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}([,. ]\d{3})+", number) and (kind is int or "." not in number):
        plain.append(re.sub("[,. ]", "", number))
    if re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", number) and kind is float:
        plain.append(number.replace(",", "."))
    elif plain and re.fullmatch(r"[-+]?\d+[,.]000", number):
        plain.append(number[:-4])
    if plain:
        cause = "it is ambiguous" if len(plain) > 1 else "a number takes no separator but a decimal point"
        raise _Misspelt(number, f"{cause}. Write {' or '.join(plain)}")


def _items(value: Any, item: Any) -> list[Any]:
    if isinstance(value, str):
        if item is int and re.search(r",0\d\d", value):  # 1,000 is no list of 1 and 0
            _refuse_separators(value, int)
        return [part for part in value.split(";" if is_pair(item) else ",") if part.strip()]
    if not isinstance(value, list | tuple):
        return [value]
    if item is str:  # a path or a name that is already in a list may hold a comma
        return list(value)
    return [part for entry in value for part in (_items(entry, item) if isinstance(entry, str) else [entry])]


def _is_optional(kind: Any) -> bool:
    return _is_optional(get_args(kind)[0]) if get_origin(kind) is Annotated else NoneType in get_args(kind)


def _fold(choice: str) -> str:
    return re.sub(r"[-_ ]", "", unicodedata.normalize("NFKC", choice)).lower()
