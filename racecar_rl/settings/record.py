"""A run's settings.json. Its paths lead to the run's own copies, or start from the run, so a run can move."""

# ruff: noqa: PTH117 - an option holds a path as text, or else a name or an address

import json
import os
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel

from racecar_rl.errors import InputError
from racecar_rl.settings.document import PARENT, Given, Layer
from racecar_rl.settings.objects import POOL, SELF
from racecar_rl.settings.paths import absolute, lies_in, relative
from racecar_rl.settings.storage import S3, StorageOptions
from racecar_rl.settings.text import is_file, read_bytes
from racecar_rl.settings.training import TrainingSettings

FORMAT_VERSION = 2
SETTINGS, PARAMS, REWARD = "settings.json", "training_params.yaml", "reward_function.py"
METADATA = "model/model_metadata.json"
MAX_BYTES = 2**30

CodeOption = Literal["reward", "cues"]
CODE_FOLDERS: dict[CodeOption, str] = {"reward": "rewards", "cues": "cues"}
"""The options that name a Python file, and where a run keeps the versions of each."""
WORKING_DIRECTORY = "_working_directory"
"""In a copy of a reward, this folder holds the files that it opened by relative paths."""


def _inside(key: str) -> str:
    if not (parts := PureWindowsPath(key).parts) or PureWindowsPath(key).anchor or ".." in parts:
        raise ValueError("it is not a file in the run")
    return key


_Key = Annotated[str, AfterValidator(_inside)]


class Version(BaseModel):
    """A copy of a user's Python file."""

    file: _Key
    others: list[_Key] = []
    """Its helper modules and data files, from the folder of `file`."""
    from_step: int = 0
    """How many steps the run had trained before this version."""

    def files(self) -> list[str]:
        return [self.file, *(str(PurePosixPath(self.file).parent / name) for name in self.others)]


class Code(BaseModel):
    source: str | None = None
    """The user's own file, from the run's folder."""
    versions: list[Version] = []

    def original(self, folder: Path) -> Path | None:
        """The user's own file, if it is still in its place beside the run in `folder`."""
        return path if self.source and is_file(path := absolute(folder / self.source)) else None

    def is_edited(self, folder: Path, original: Path) -> bool:
        """Whether the user's file, or one that it used, differs from the newest version."""
        return any(
            is_file(theirs) and not _same(theirs, ours) for theirs, ours in self._pairs(folder, original)
        )

    def newest(self, folder: Path, original: Path | None = None) -> Path:
        """The file to run for the newest version.

        That is the user's own while it is the same, since it may reach files that the trial never saw.
        """
        original = original or self.original(folder)
        if original and all(_same(*pair) for pair in self._pairs(folder, original)):
            return original
        return absolute(folder / self.versions[-1].file)

    def _pairs(self, folder: Path, original: Path) -> list[tuple[Path, Path]]:
        version = self.versions[-1]
        theirs = [
            Path(*name.parts[1:]) if name.parts[0] == WORKING_DIRECTORY else original.parent / name
            for name in map(Path, version.others)
        ]
        return list(zip([original, *theirs], (folder / key for key in version.files()), strict=True))


class WorkerPlan(BaseModel):
    """Which tracks and settings one rollout worker has."""

    tracks: list[int]
    """Positions among the job's tracks."""
    settings: dict[str, Any]
    """Those that differ from the job's."""


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    written_by: str | None = None
    tracks: list[str]
    workers: list[WorkerPlan]
    code: dict[CodeOption, Code] = {}
    settings: dict[str, Any]

    def track_keys(self) -> list[str]:
        return [track_key(number, name) for number, name in enumerate(self.tracks)]

    def opponent_keys(self) -> dict[int, str]:
        """The run's copy of each given model, by its place among the opponents."""
        names = enumerate(self.settings.get("opponent", ()))
        return {k: f"opponents/{k}/{Path(name).name}.ckpt" for k, name in names if name not in (SELF, POOL)}

    def in_force(self, location: str) -> TrainingSettings:
        """The settings of the run at `location`. Its reward and cues are still keys in the run."""
        rollouts = [_from_run(name, location) for name in self.settings.get("rollouts", ())]
        return TrainingSettings.model_validate(self.settings | {"rollouts": rollouts})

    def layer(self, folder: Path) -> Layer:
        """The options of the run whose files are in `folder`, with its own tracks, reward and cues."""
        values = dict(self.in_force(str(folder)))
        values["track"] = tuple(str(folder / key) for key in self.track_keys())
        copies = {number: str(folder / key) for number, key in self.opponent_keys().items()}
        values["opponent"] = tuple(copies.get(k, name) for k, name in enumerate(values["opponent"]))
        for field, code in self.code.items():
            if code.versions:
                values[field] = str(code.newest(folder))
        if (parent := values["parent"]) and os.path.lexists(beside := _from_run(parent, str(folder))):
            values["parent"] = beside
        return {
            field: Given(value, PARENT)
            for field, value in values.items()
            if field not in StorageOptions.model_fields
        }


def track_key(number: int, name: str) -> str:
    return f"tracks/{number}/{Path(name).name}.npy"


def portable(values: dict[str, Any], location: str) -> dict[str, Any]:
    """Options as JSON, without the absolute paths of this machine. A file that was copied keeps its name."""
    conversions = {
        "track": lambda names: [Path(name).stem if os.path.isabs(name) else name for name in names],
        "opponent": lambda names: [name if name in (SELF, POOL) else _model_name(name) for name in names],
        "rollouts": lambda names: [_to_run(name, location) for name in names],
        "from": lambda name: beside_run(name, location) or (Path(name).name if os.path.isabs(name) else name),
        **dict.fromkeys(
            ("params", "model_metadata", "hyperparameters", "reward"), lambda name: Path(name).name
        ),
        **dict.fromkeys(("resume", "overwrite"), lambda _: False),
        "out": lambda _: None,
    }
    return {name: conversions[name](x) if x and name in conversions else x for name, x in values.items()}


def _model_name(model: str) -> str:
    name = Path(model).name.removesuffix(".ckpt")
    return f"{name}-model" if name in (SELF, POOL) else name


def beside_run(path: str, location: str) -> str | None:
    """The way from a run to `path`. None if the two share no folder that could be moved as one."""
    if S3 in location or not os.path.isabs(path) or absolute(path).parts[:2] != absolute(location).parts[:2]:
        return None
    return _to_run(path, location)


def check_version(data: Any, where: str) -> None:
    if isinstance(data, dict) and (version := data.get("format_version")) not in (None, 1, FORMAT_VERSION):
        raise InputError(f"{where} has format version {version}. Upgrade racecar_rl.")


def parse_record(data: Any, location: str) -> Record:
    """From parsed JSON of any version. One of version 1 is given in today's form, and keeps its number."""
    where = f"{location}/{SETTINGS}"
    check_version(data, where)
    try:
        record = Record.model_validate(data)
        record.in_force(location)
        return _upgraded(record, location) if record.format_version == 1 else record
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{where} is damaged, or was written by a later version.") from error


def read_record(folder: Path) -> Record | None:
    """None unless the folder is a run. Raises InputError if it is one, and its settings are damaged."""
    if not is_file(folder / SETTINGS):
        return None
    try:
        data = json.loads(read_bytes(folder / SETTINGS, MAX_BYTES))
    except (ValueError, RecursionError) as error:
        if is_file(folder / "model/.ready"):
            raise InputError(f"{folder / SETTINGS} is damaged: {error}.") from error
        return None
    return parse_record(data, str(folder)) if is_record(data) else None


def is_record(data: Any) -> bool:
    """Other programs write a settings.json too."""
    return isinstance(data, dict) and {"format_version", "settings"} <= data.keys()


def _upgraded(record: Record, location: str) -> Record:
    """Version 1 held absolute paths, one copy of the reward's own file, and none of the cues."""
    settings, code = portable(record.settings, location), dict[CodeOption, Code]()
    if os.path.isabs(reward := record.settings.get("reward", "")):
        # With no --out, a run was in the runs/ of the project that held its reward.
        out = record.settings.get("out")
        has_stayed = lies_in(out, location) if out else lies_in(reward, f"{location}/../..")
        source = beside_run(reward, location) if has_stayed else None
        code["reward"] = Code(source=source, versions=[Version(file=REWARD)])
    if settings.get("cues") and settings["algorithm"] == "gcg":
        code["cues"] = Code()
    return record.model_copy(update={"settings": settings, "code": code})


def _to_run(path: str, location: str) -> str:
    """A run on S3 has no folder here, so its paths start from the current one."""
    return relative(path, "." if S3 in location else absolute(location))


def _from_run(path: str, location: str) -> str:
    return path if S3 in path else str(absolute(Path("." if S3 in location else location, path)))


def _same(one: Path, other: Path) -> bool:
    return is_file(one) and is_file(other) and read_bytes(one, MAX_BYTES) == read_bytes(other, MAX_BYTES)
