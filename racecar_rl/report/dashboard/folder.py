"""The runs and races under a folder, and a Store that can read nothing outside it."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NoReturn
from urllib.parse import quote

from racecar_rl.errors import InputError
from racecar_rl.evaluation.result_files import SIGNS as RACE_SIGNS
from racecar_rl.settings.record import SETTINGS
from racecar_rl.settings.text import read_bytes
from racecar_rl.store.checkpoint import MAX_BYTES
from racecar_rl.store.interface import Store
from racecar_rl.store.progress_log import TABLE

DEPTH, MAX_FOLDERS = 3, 5000

Kind = Literal["run", "race"]
_SIGNS: dict[Kind, tuple[str, ...]] = {
    "run": (SETTINGS, TABLE, "metrics/TrainingMetrics.json", "metrics/training", "TrainingMetrics.json"),
    "race": RACE_SIGNS,
}


@dataclass(frozen=True)
class Folder(Store):
    """Read-only. A link is followed only as far as `root`."""

    root: Path
    """With its own links resolved."""
    path: Path

    @property
    def location(self) -> str:  # type: ignore[override]
        """Its name on the page."""
        relative = self.path.relative_to(self.root).as_posix() if self.path != self.root else self.root.name
        return os.fsencode(relative).decode(errors="replace")

    @property
    def id(self) -> str:
        """Plain ASCII, whatever bytes the name has."""
        return quote(os.fsencode(self.path.relative_to(self.root).as_posix()))

    def file(self, key: str) -> Path:
        path = Path(os.path.realpath(self.path / key))
        if not path.is_relative_to(self.root):
            raise InputError(f"{self.where(key)} links to a place outside the dashboard's folder.")
        return path

    def get(self, key: str) -> bytes | None:
        return read_bytes(self.file(key), MAX_BYTES) if os.path.lexists(self.path / key) else None

    def inside(self, name: str) -> "Folder":
        return Folder(self.root, self.path / name)

    def children(self) -> list["Folder"]:
        """The folders in it, without hidden ones and links."""
        try:
            with os.scandir(self.path) as entries:
                names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
        except OSError:
            return []
        return [self.inside(name) for name in sorted(names) if not name.startswith(".")]

    def stamp(self, key: str) -> tuple[float, int]:
        """When a file or folder last changed, and its size. Zeros if there is none."""
        try:
            status = (self.path / key).stat()
        except (OSError, ValueError):
            return 0.0, 0
        return status.st_mtime, status.st_size

    def list(self, folder: str = "") -> list[str]:
        top = self.file(folder)
        paths = (Path(place, name) for place, _, names in os.walk(top) for name in names)
        return sorted(Path(folder, path.relative_to(top)).as_posix() for path in paths)

    def put(self, key: str, data: bytes) -> NoReturn:
        raise PermissionError("The dashboard only reads.")

    def delete(self, key: str) -> NoReturn:
        raise PermissionError("The dashboard only reads.")


def find_entries(root: Path) -> Iterator[tuple[Folder, Kind]]:
    """Runs and races down to DEPTH, the nearest first. The root itself may be one."""
    waiting = deque([(Folder(root, root), 0)])
    for _ in range(MAX_FOLDERS):
        if not waiting:
            return
        folder, depth = waiting.popleft()
        if kind := _kind_of(folder):
            yield folder, kind
        elif depth < DEPTH:
            waiting += ((child, depth + 1) for child in folder.children())


def _kind_of(folder: Folder) -> Kind | None:
    kinds = (
        kind for kind, signs in _SIGNS.items() for sign in signs if os.path.lexists(f"{folder.path}/{sign}")
    )
    return next(kinds, None)
