"""Which of the user's files a reward reads, and where they go in a copy of its folder."""

import os
import site
import sys
import sysconfig
from pathlib import Path
from typing import Any

WORKING_DIRECTORY = "_working_directory"
"""In a copy, this folder holds what the reward opened by relative paths, and the reward runs in it."""


class UserFiles:
    """Hears every file that the process opens, whichever library opens it."""

    def __init__(self, reward: Path) -> None:
        self._reward = reward
        self._read: set[tuple[str, Path]] = set()  # the path as given, and the working directory
        self._written: set[Path] = set()
        if (kept := reward.parent / WORKING_DIRECTORY).is_dir():
            os.chdir(kept)
        self._working_directory = Path.cwd()
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        path, flags = os.fsdecode(arguments[0]), arguments[2]
        if flags & os.O_CREAT:
            self._written.add(Path(path).absolute())
        elif Path(path).absolute() not in self._written:
            self._read.add((path, Path.cwd()))

    def by_name(self) -> dict[str, Path]:
        """Each file's place in a copy of the reward's folder, and where it is now."""
        libraries = [*site.getsitepackages(), sysconfig.get_path("stdlib"), str(Path(__file__).parents[3])]
        files = {}
        for given, directory in self._read.copy():
            path = Path(os.path.normpath(directory / given))
            if not path.is_file() or path.suffix == ".pyc" or any(map(path.is_relative_to, libraries)):
                continue
            is_relative = not Path(given).is_absolute() and directory == self._working_directory
            root, prefix = (directory, f"{WORKING_DIRECTORY}/") if is_relative else (self._reward.parent, "")
            if path.is_relative_to(root) and (is_relative or path != self._reward):
                name = path.relative_to(root)
                # Libraries keep their settings and credentials in hidden folders.
                if not any(part.startswith(".") for part in name.parts):
                    files[prefix + name.as_posix()] = path
        return dict(sorted(files.items()))
