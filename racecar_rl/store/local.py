"""A Store in a folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.store.interface import Store

_PARTIAL = ".partial"


class LocalStore(Store):
    def __init__(self, folder: Path) -> None:
        self.folder, self.location = folder, str(folder)

    def put(self, key: str, data: bytes) -> None:
        path = self.folder / key
        partial = path.with_name(f".{path.name}.{os.getpid()}{_PARTIAL}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                partial.write_bytes(data)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
        except OSError as error:
            raise RacecarError(f"Cannot write {path}: {error.strerror}.") from error

    def get(self, key: str) -> bytes | None:
        try:
            return (self.folder / key).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise InputError(f"Cannot read {self.folder / key}: {error.strerror}.") from error

    def list(self, folder: str = "") -> list[str]:
        paths = (
            path for path in (self.folder / folder).rglob("*") if path.is_file() and path.suffix != _PARTIAL
        )
        return sorted(path.relative_to(self.folder).as_posix() for path in paths)

    def delete(self, key: str) -> None:
        try:
            (self.folder / key).unlink(missing_ok=True)
        except OSError as error:
            raise RacecarError(f"Cannot delete {self.folder / key}: {error.strerror}.") from error

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The lock is on the folder itself, so it ends with its process and leaves nothing behind."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.folder, os.O_RDONLY)
        except OSError as error:
            raise InputError(f"Cannot write {self.folder}: {error.strerror}.") from error
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"Another trainer is writing {self.folder}.") from None
            for left_by_a_killed_trainer in self.folder.glob(f"model/.*{_PARTIAL}"):
                left_by_a_killed_trainer.unlink()
            yield
        finally:
            os.close(descriptor)
