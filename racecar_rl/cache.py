"""Where to keep what can be made or fetched again, and what is needed only while a job runs."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

_SCRATCH = "racecar-"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or platformdirs.user_cache_dir()).expanduser() / "racecar_rl"


def data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or platformdirs.user_data_dir()).expanduser() / "racecar_rl"


def cached_file(name: str, text: str) -> Path:
    """A file in the cache, written unless it is there. No other process sees it before it is whole."""
    if not (path := cache_folder() / name).exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    return path


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """It is locked while in use. So a later job can tell one that a killed job has left, and removes it."""
    from filelock import FileLock

    parent = parent or Path(tempfile.gettempdir())
    for mark in parent.glob(f"{_SCRATCH}*/.scratch"):
        with contextlib.suppress(OSError):  # which includes the lock's time-out
            with FileLock(mark.with_name(".lock"), timeout=0):
                pass
            shutil.rmtree(mark.parent)
    folder = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=parent))
    try:
        with FileLock(folder / ".lock", thread_local=False):
            (folder / ".scratch").touch()
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
