"""A parsed file that remembers which of its keys were used, so that the rest can be named."""

import difflib
from collections.abc import Container, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.settings.values import parse_value, spell

MAX_UNKNOWN_NAMED = 20


class Given(NamedTuple):
    """An option's checked value, and where it came from."""

    value: Any
    origin: str


Layer = dict[str, Given]
"""Options by their fields. Layers are merged with `|`, the later one winning."""

DEFAULT, FALLBACK, FLAG = "default", "DeepRacer's default", "flag"
PARENT, SAME_RUN = "the parent", "the run's settings.json"
UNNAMED = (DEFAULT, FALLBACK, PARENT, SAME_RUN)
"""The origins of values that the user did not give to this job."""


class Document:
    def __init__(self, data: Mapping[str, Any], source: str) -> None:
        self.source = source
        self.data = {key: value for key, value in data.items() if not _is_blank(value)}
        self.empty = [key for key in data if key not in self.data]
        self.used: set[str] = set()

    def get(self, key: str, kind: Any, default: Any = None) -> Any:
        """The value of `key` as the type `kind`. An empty value counts as absent."""
        if key not in self.data:
            return default
        self.used.add(key)
        if isinstance(error := self.data[key], InputError):
            raise error
        return parse_value(self.data[key], kind, f"{self.source}: {key}")

    def require(self, key: str, kind: Any) -> Any:
        if key not in self.data:
            lookalikes = difflib.get_close_matches(key, self.data.keys() - self.used, n=1, cutoff=0.85)
            hint = "".join(f" Is {lookalike} a misspelling of it?" for lookalike in lookalikes)
            raise InputError(f"{self.source}: {key} is missing.{hint}")
        return self.get(key, kind)

    def given(self, key: str, kind: Any) -> Given:
        return Given(self.get(key, kind), self.origin(key))

    def origin(self, key: str) -> str:
        return f"{Path(self.source).name}: {key}"

    def empty_notes(self, keys: Container[str]) -> list[str]:
        """A sentence for each of `keys` that the file gives no value."""
        return [f"{self.origin(key)} is empty, so its default is used." for key in self.empty if key in keys]

    def notes(self, known: Iterable[str]) -> list[str]:
        """Sentences that name the unused keys. A pattern among `known` stands for all that it matches."""
        name, patterns = Path(self.source).name, sorted(known)
        groups: dict[str | None, list[str]] = {}
        for key in self.data:
            if key not in self.used:
                pattern = next((pattern for pattern in patterns if fnmatchcase(key, pattern)), None)
                groups.setdefault(pattern, []).append(key)
        unknown = groups.pop(None, [])
        idle = [keys[0] if len(keys) == 1 else str(pattern) for pattern, keys in groups.items()]

        notes = [f"{name}: {have_no_effect(idle)}."] if idle else []
        spellings = [pattern for pattern in patterns if "*" not in pattern]
        for key in unknown[:MAX_UNKNOWN_NAMED]:
            notes.append(f"{name}: {key!r:.80} is unknown, and ignored.{did_you_mean(key[:80], spellings)}")
        if len(unknown) > MAX_UNKNOWN_NAMED:
            notes.append(f"{name}: so are {len(unknown) - MAX_UNKNOWN_NAMED} more keys.")
        return notes


def values_of(layer: Layer) -> dict[str, Any]:
    return {field: given.value for field, given in layer.items()}


def have_no_effect(keys: list[str]) -> str:
    return f"{', '.join(keys)} {'has' if len(keys) == 1 else 'have'} no effect"


def _is_blank(value: Any) -> bool:
    return value is None or value in ([], [""]) or (isinstance(value, str) and not value.strip())


class Citations:
    """Each option with its value, under the name by which the user knows it."""

    def __init__(self, settings: Any, origins: Mapping[str, str]) -> None:
        self._settings, self._origins = settings, origins

    def __getitem__(self, field: str) -> str:
        origin, value = self._origins[field], spell(getattr(self._settings, field))
        whose = "the parent's " if origin == PARENT else ""
        return f"{origin} ({value})" if ": " in origin else f"{whose}--{field.replace('_', '-')} ({value})"

    def refuse(self, chosen: str, *conflicts: tuple[str, object, str]) -> None:
        """Each conflict is an option, whether it is one, and why it cannot go with what was `chosen`."""
        for field, is_given, reason in conflicts:
            if is_given:
                raise InputError(f"{self[field]} cannot be used with {chosen}: {reason}.")
