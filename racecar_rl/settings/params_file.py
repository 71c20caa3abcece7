"""A run.env, training_params.yaml or evaluation_params.yaml, opened: its keys and the files beside it."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from racecar_rl.errors import InputError
from racecar_rl.settings.document import Document, Given
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.formats import is_env, parse_env, parse_yaml
from racecar_rl.settings.option import OptionInfo, describe
from racecar_rl.settings.text import is_file, read_text
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import is_pair, item_type

_FOLDERS = ("custom_files", ".", "model", "ip")
"""Where DeepRacer-for-Cloud keeps a job's files, and then where a model's prefix keeps its copies."""


class ParamsFile(Document):
    def __init__(self, path: Path) -> None:
        text = read_text(path)
        self.is_env = is_env(text)
        self.folder = path.parent
        source, forms = str(path), "KEY: value (YAML) or KEY=value (run.env)"
        super().__init__(parse_env(text, source) if self.is_env else parse_yaml(text, source, forms), source)
        if self.data.keys().isdisjoint(self.aliases(TrainingSettings) | self.aliases(EvaluationSettings)):
            example = "DR_WORLD_NAME" if self.is_env else "WORLD_NAME"
            raise InputError(f"{path} sets none of DeepRacer's parameters, such as {example}.")
        if self.is_env:
            # A variable that another is built from has its effect there.
            self.used.update(re.findall(r"\$\{?(\w+)", text))

    def keys_of(self, option: OptionInfo) -> tuple[str, ...]:
        return option.aliases.env if self.is_env else option.aliases.yaml

    def aliases(self, settings: type[TrainingSettings | EvaluationSettings]) -> set[str]:
        return {key for option in describe(settings) for key in self.keys_of(option)}

    def first(self, keys: Iterable[str], kind: Any) -> Given | None:
        """The first of `keys` that is set. A scalar and a list of one item mean the same."""
        present = [key for key in keys if key in self.data]
        if not present:
            return None
        self.used.update(present)
        key, item = present[0], item_type(kind)
        value = self.data[key]
        if item is None and isinstance(value, list) and len(value) == 1:
            self.data[key] = value[0]
        elif item is not None and not is_pair(item) and isinstance(value, str):
            self.data[key] = [value]
        return self.given(key, kind)

    def find_file(self, key: str) -> Path | None:
        """The local copy of the file that an S3 key names."""
        name = PurePosixPath(re.sub(r"^s3://[^/]*/", "", key).replace("\\", "/"))
        return self._find([str(name), *(f"{folder}/{name.name}" for folder in _FOLDERS)])

    def find_default(self, custom_files: str, name: str) -> Path | None:
        """A file that no key names. Only a YAML file lies in a model's prefix, among the copies."""
        folders = [custom_files] if self.is_env else _FOLDERS
        return self._find(f"{folder}/{name}" for folder in folders)

    def find_track(self, name: str) -> Path | None:
        folders, suffixes = (".", "tracks", "custom_files"), (".npy", ".csv", "")
        return self._find(str(Path(folder, name + suffix)) for folder in folders for suffix in suffixes)

    def _find(self, names: Iterable[str]) -> Path | None:
        return next(filter(is_file, (self.folder / name for name in names)), None)
