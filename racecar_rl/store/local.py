"""A Store in a folder."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import psutil

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.store.interface import Store

Result = TypeVar("Result")

_PARTIAL = ".partial"
_LOCK, _WRITER = ".lock", ".writer"
_ATTEMPTS = 40
_ABANDONED_SECONDS = 60.0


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
                _patiently(lambda: partial.replace(path))
            finally:
                partial.unlink(missing_ok=True)
        except OSError as error:
            raise RacecarError(f"Cannot write {path}: {error.strerror}.") from error

    def get(self, key: str) -> bytes | None:
        try:
            return _patiently((self.folder / key).read_bytes)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise InputError(f"Cannot read {self.folder / key}: {error.strerror}.") from error

    def list(self, folder: str = "") -> list[str]:
        paths = (
            path for path in (self.folder / folder).rglob("*") if path.is_file() and path.suffix != _PARTIAL
        )
        return sorted({path.relative_to(self.folder).as_posix() for path in paths} - {_LOCK, _WRITER})

    def delete(self, key: str) -> None:
        try:
            _patiently(lambda: (self.folder / key).unlink(missing_ok=True))
        except OSError as error:
            raise RacecarError(f"Cannot delete {self.folder / key}: {error.strerror}.") from error

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The lock ends with its process. Beside it is a note that readers can check without taking it."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / _LOCK, timeout=0)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(f"Another trainer is writing {self.folder}.") from None
        except OSError as error:
            raise InputError(f"Cannot write {self.folder}: {error.strerror}.") from error
        try:
            self.put(_WRITER, _identity(os.getpid()))
            self._remove_abandoned_files()
            yield
        finally:
            with suppress(OSError):  # Windows keeps a file that is open
                (self.folder / _WRITER).unlink(missing_ok=True)
                (self.folder / _LOCK).unlink()
            lock.release()

    def _remove_abandoned_files(self) -> None:
        """Those that a killed job was writing. Outside model/, a race or a driver may be writing one now."""
        for path in self.folder.rglob(f".*.[0-9]*{_PARTIAL}"):
            with suppress(OSError):
                age = time.time() - path.stat().st_mtime
                if path.parent == self.folder / "model" or age > _ABANDONED_SECONDS:
                    path.unlink()


def is_being_written(store: Store) -> bool:
    """By a living process of this machine."""
    with suppress(InputError, ValueError, OverflowError, psutil.Error):
        note = store.get(_WRITER) or b""
        return note == _identity(int(note.partition(b" ")[0]))
    return False


def _identity(pid: int) -> bytes:
    """Its start tells a process from a later one with its number."""
    process = psutil.Process(pid)
    return b"" if process.status() == psutil.STATUS_ZOMBIE else b"%d %.0f" % (pid, process.create_time())


def _patiently(action: Callable[[], Result]) -> Result:
    """Windows refuses a file for a moment while another program reads or replaces it."""
    for _ in range(_ATTEMPTS):
        with suppress(PermissionError):
            return action()
        time.sleep(0.025)
    return action()
