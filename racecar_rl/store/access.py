"""From a location to its Store. A process has one S3 server, and one queue of uploads to it."""

import os
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from racecar_rl.errors import InputError
from racecar_rl.settings.storage import S3, S3Options, StorageOptions
from racecar_rl.store.copies import CopyingStore, routes
from racecar_rl.store.interface import Store
from racecar_rl.store.local import LocalStore

if TYPE_CHECKING:
    from racecar_rl.store.s3.uploads import Uploads


class _Access:
    def __init__(self, options: StorageOptions) -> None:
        self.options = options

    @cached_property
    def uploads(self) -> "Uploads":
        from racecar_rl.store.s3.server import Server  # boto3 is slow to import
        from racecar_rl.store.s3.uploads import Uploads

        return Uploads(Server(self.options))


_access = _Access(StorageOptions())


def use_storage(options: S3Options) -> None:
    """A job's first step. `options` are the user's own, never those stored in a run."""
    global _access
    _access = _Access(StorageOptions(**{k: v for k, v in options if k in StorageOptions.model_fields}))


def open_store(location: str, check: bool = True) -> Store:
    """`check` tries the server at once. Without it, a job that is under way rides out an outage."""
    if location.startswith(S3):
        from racecar_rl.store.s3.store import S3Store

        store = S3Store(location, _access.uploads)
        if check:
            store.check()
        return store
    if "://" in location:
        raise InputError(f"{location} is neither a folder nor like s3://BUCKET/PREFIX.")
    folder = Path(location).expanduser()
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{location} cannot hold a run: {nearest} is not a folder.")
    return LocalStore(folder)


def open_beside(file: str) -> tuple[Store, str]:
    """The Store of a file's folder, and the file's key in it."""
    folder, slash, name = file.replace(os.sep, "/").rpartition("/")
    return open_store(folder or slash or "."), name


def open_output(location: str, car: int = 0, check: bool = True) -> Store:
    """A Store that also makes the copies that were asked for that car."""
    store = open_store(location, check)
    copies = routes(_access.options, car, partial(open_store, check=check))
    return CopyingStore(store, copies) if copies else store


def flush_uploads() -> None:
    """Until all that this process has written is stored."""
    if "uploads" in vars(_access):
        _access.uploads.flush()
