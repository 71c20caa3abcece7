"""The user's Python files in a run: every version of its reward and cues, with the files that they use."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from racecar_rl.cache import cache_folder
from racecar_rl.errors import InputError
from racecar_rl.settings.record import (
    CODE_FOLDERS,
    MAX_BYTES,
    METADATA,
    REWARD,
    SETTINGS,
    Code,
    CodeOption,
    Record,
    Version,
    beside_run,
    parse_record,
)
from racecar_rl.settings.text import is_file, read_bytes
from racecar_rl.store.local import LocalStore
from racecar_rl.store.run import Run


class CodeFiles(NamedTuple):
    name: str
    content: bytes
    others: dict[str, bytes]
    """Its helper modules and data files, by their paths from its folder."""

    @classmethod
    def read(cls, path: Path, others: Mapping[str, str]) -> "CodeFiles":
        """`others` gives the present path of each."""
        contents = {name: read_bytes(Path(other), MAX_BYTES) for name, other in others.items()}
        return cls(path.name, read_bytes(path, MAX_BYTES), contents)

    def by_name(self) -> dict[str, bytes]:
        return self.others | {self.name: self.content}

    def write_to(self, folder: Path) -> Path:
        """Returns the file to run."""
        for name, data in self.by_name().items():
            LocalStore(folder).put(name, data)
        return folder / self.name


def stored_code(run: Run, option: CodeOption) -> CodeFiles | None:
    """The newest version. None if the option names no file."""
    code = parse_record(run.get_json(SETTINGS), run.store.location).code.get(option)
    return _load(run, code.versions[-1]) if code and code.versions else None


def add_version(run: Run, record: Record, option: CodeOption, files: CodeFiles, from_step: int) -> None:
    """Copy the files to the run, unless they are its newest version, and enter them in `record`."""
    versions = record.code.setdefault(option, Code()).versions
    if versions and versions[0].file == REWARD:  # the only copy in format 1, and about to be replaced
        first = _load(run, versions.pop())._replace(name=record.settings[option])
        if first.content != files.content:
            add_version(run, record, option, first, 0)
        else:
            from_step = 0
    if versions and _load(run, versions[-1]) == files:
        return
    folder = f"{CODE_FOLDERS[option]}/{len(versions) + 1}"
    for name, data in files.by_name().items():
        run.store.put(f"{folder}/{name}", data)
    versions.append(Version(file=f"{folder}/{files.name}", others=list(files.others), from_step=from_step))
    record.settings[option] = versions[-1].file


def source_of(path: Path, run: Run) -> str | None:
    """How the run finds the user's file again. None if it is only a copy, which nobody edits."""
    is_version = path.match("rewards/*/*") or path.match("cues/*/*")
    home = path.parents[2] if is_version else path.parent
    is_run = is_file(home / SETTINGS) and is_file(home / METADATA)
    if (is_run and (is_version or path.name == REWARD)) or path.is_relative_to(cache_folder()):
        return None
    return beside_run(str(path), run.store.location)


def is_own_reward_copy(run: Run, record: Record | None) -> bool:
    """Whether the run's reward_function.py is one that training wrote, and that nobody has edited."""
    versions = record.code["reward"].versions if record and "reward" in record.code else []
    return any(run.store.get(version.file) == run.store.get(REWARD) for version in versions)


def check_room_for_reward(run: Run, record: Record | None, files: CodeFiles) -> None:
    if run.store.get(REWARD) not in (None, files.content) and not is_own_reward_copy(run, record):
        raise InputError(
            f"{run.store.where(REWARD)} is not the run's own copy, and the new reward's would replace it. "
            "Move it out of the run."
        )


def _load(run: Run, version: Version) -> CodeFiles:
    contents = []
    for key in version.files():
        if (data := run.store.get(key)) is None:
            raise InputError(f"{run.store.where(key)} is missing.")
        contents.append(data)
    others = dict(zip(version.others, contents[1:], strict=True))
    return CodeFiles(PurePosixPath(version.file).name, contents[0], others)
