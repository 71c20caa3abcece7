"""JSON, YAML and shell variables, each parsed into a plain dictionary."""

import io
import itertools
import re
from collections.abc import Iterable
from typing import Any

from racecar_rl.errors import InputError, did_you_mean

MAX_YAML_VALUES = 100_000
MAX_VARIABLE_LENGTH = 10_000

_HASH = " //#"
"""Stands for # while JSON5 is parsed, so that it starts a comment too. Strings get their own back."""
_DECLARATION = r"[ \t]*(?:declare|typeset|readonly|export)(?:[ \t]+-[-\w]+)*[ \t]+"
_SUBSTITUTION = re.compile(r"\\\$|\$(\w+)|\$\{(\w+)(?::?-([^{}$]*))?\}|\$[({]|`")


def parse_json(text: str, source: str) -> dict[str, Any]:
    """An object in JSON5, which allows comments and trailing commas. A megabyte takes about 10 s."""
    import json5

    def as_object(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        return _unique(((_with_hashes(key), _with_hashes(value)) for key, value in pairs), source)

    if not text.strip():
        raise InputError(f"{source} is empty.")
    try:
        data = json5.loads(text.replace("#", _HASH), parse_float=_float, object_pairs_hook=as_object)
    except RecursionError:
        raise InputError(f"{source} is nested too deeply.") from None
    except ValueError as error:
        raise InputError(_json_fault(str(error), text, source)) from None
    if not isinstance(data, dict):
        raise InputError(f"{source} must hold a JSON object, in braces.")
    return data


def _with_hashes(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_with_hashes, value)]
    return value.replace(_HASH, "#") if isinstance(value, str) else value


def _float(text: str) -> float | str:
    """1.000 stays text, so that it is not taken for the whole number 1."""
    return text if re.fullmatch(r"[1-9]\d{0,2}\.000", text) else float(text)


def _json_fault(message: str, text: str, source: str) -> str:
    if not (match := re.fullmatch(r"<string>:(\d+) (.*) at column (\d+)", message, re.DOTALL)):
        return f"{source} holds a number that is too long."
    line, column = int(match[1]), int(match[3])
    written = "".join(text.split("\n")[line - 1 : line])
    near = written[max(column - 30, 0) : column + 20].strip()
    cause = f"something is wrong or missing near {near!r}" if near else "it ends too early"
    return f"{source}, line {line}, column {column}: not valid JSON: {cause}."


def parse_yaml(text: str, source: str, expected: str = "KEY: value") -> dict[str, Any]:
    """A map whose scalars stay text, so that a car called No or 007 keeps its name."""
    import yaml

    count = itertools.count()

    def plain(node: yaml.Node | None) -> Any:
        if next(count) > MAX_YAML_VALUES:
            raise InputError(f"{source} expands to more than {MAX_YAML_VALUES:,} values.")
        if isinstance(node, yaml.MappingNode):
            return _unique(((str(plain(key)), plain(value)) for key, value in node.value), source)
        if isinstance(node, yaml.SequenceNode):
            return [plain(item) for item in node.value]
        return "" if node is None or node.tag.endswith(":null") else node.value

    try:
        data = plain(yaml.compose(text.expandtabs(), yaml.SafeLoader))  # PyYAML refuses tabs
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{source}, line {line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise InputError(f"{source} holds a character that YAML does not allow.") from None
    except RecursionError:
        raise InputError(f"{source} is nested too deeply, or refers to itself.") from None
    if not isinstance(data, dict):
        raise InputError(f"{source} must hold lines of {expected}.")
    return data


def is_env(text: str) -> bool:
    """Whether it is a run.env, rather than YAML."""
    signs = re.findall(rf"^(?:{_DECLARATION}|[ \t]*)\w+ *([=:])", text, re.MULTILINE)
    return signs.count("=") > signs.count(":")


def parse_env(text: str, source: str) -> dict[str, str | InputError]:
    """Shell assignments, never run. A value that only a shell could work out is an error to raise if used."""
    from dotenv.parser import parse_stream

    # `export -p` writes `declare -x KEY="value"`. A bare name and `set -a` assign nothing.
    text = re.sub(
        rf"^(?:{_DECLARATION}\w[\w ]*|[ \t]*set +[-+][-+\w ]*)(#.*)?$", "", text, flags=re.MULTILINE
    )
    text = re.sub(rf"^{_DECLARATION}", "", text, flags=re.MULTILINE)
    variables: dict[str, str | InputError] = {}
    for key, value, original, failed in parse_stream(io.StringIO(text)):
        statement = original.string.lstrip()
        line = original.line + original.string.removesuffix(statement).count("\n")
        if failed or (key is not None and value is None):
            raise InputError(f"{source}, line {line}: expected KEY=value, with any quotes closed.")
        if key is None or value is None:
            continue
        written = statement.partition("=")[2]
        if re.match(r"\s+#", written):
            value = ""
        elif re.match(r"[^\"'#\n]*[ \t;]DR_\w+=", written):
            raise InputError(f"{source}, line {line}: put each KEY=value on a line of its own.")
        try:
            literal = written.lstrip().startswith("'")
            variables[key] = value if literal else _expand(value, variables, f"{source}, line {line}: {key}")
        except InputError as error:
            variables[key] = error
    return variables


def _expand(value: str, variables: dict[str, str | InputError], where: str) -> str:
    length = len(value)

    def substitute(match: re.Match[str]) -> str:
        nonlocal length
        if match[0] == r"\$":
            return "$"
        name, default = match[1] or match[2], match[3]
        if name is None:
            raise InputError(f"{where} needs a shell, and the file is never run. Write the value out.")
        found = variables.get(name) if default is None else variables.get(name) or default
        if found is None:
            hint = did_you_mean(name[:100], itertools.islice(variables, 200))
            raise InputError(f"{where} uses ${name}, which no earlier line sets.{hint}")
        if isinstance(found, InputError):
            raise found
        length += len(found)
        if length > MAX_VARIABLE_LENGTH:
            raise InputError(f"{where} expands to more than {MAX_VARIABLE_LENGTH:,} characters.")
        return found

    return _SUBSTITUTION.sub(substitute, value)


def _unique(pairs: Iterable[tuple[str, Any]], source: str) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in pairs:
        key = key.strip()
        if key in data and data[key] != value:
            raise InputError(f"{source}: {key} is given twice, with different values.")
        data[key] = value
    return data
