"""A learner's replay, kept for resuming. Each file holds the steps since the one before."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator

import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.state_dict import StateDict
from racecar_rl.store.interface import Store
from racecar_rl.store.set_aside import move_aside

FORMAT_VERSION = 1
_FOLDER = "replay"
_NAME = re.compile(rf"{_FOLDER}/(\d+)-(\d+)\.npz")


class ExperienceFiles:
    def __init__(self, store: Store) -> None:
        self._store, self._end = store, 0
        self._files: dict[tuple[int, int], str] = {}

    def write(self, steps_between: Callable[[int, int], StateDict], end: int, oldest: int) -> None:
        """Store the steps up to number `end`, and drop the files that lie wholly before `oldest`."""
        first = max(self._end, oldest)
        if first < end:
            buffer, key = io.BytesIO(), f"{_FOLDER}/{first}-{end}.npz"
            np.savez(buffer, format_version=FORMAT_VERSION, **steps_between(first, end))  # type: ignore[arg-type]
            self._store.put(key, buffer.getvalue())
            self._files[first, end], self._end = key, end
        for span in [span for span in self._files if span[1] <= oldest]:
            self._store.delete(self._files.pop(span))

    def read(self, end: int) -> Iterator[tuple[int, StateDict]]:
        """Each file's first step and arrays. Those past `end` are a later checkpoint's, and are set aside."""
        matches = filter(None, map(_NAME.fullmatch, self._store.list(_FOLDER)))
        for (first, last), key in sorted(((int(m[1]), int(m[2])), m[0]) for m in matches):
            if last > end:
                move_aside(self._store, key)
                continue
            self._files[first, last] = key
            yield first, self._load(key)
        self._end = end

    def clear(self) -> None:
        for key in self._files.values():
            self._store.delete(key)
        self._files.clear()

    def _load(self, key: str) -> StateDict:
        where = self._store.where(key)
        try:
            with np.load(io.BytesIO(self._store.get(key) or b"")) as file:
                arrays = dict(file)
            version = int(arrays.pop("format_version"))
        except (ValueError, KeyError, TypeError, OSError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{where} is damaged. Delete its folder to go on with an empty replay."
            ) from error
        if version != FORMAT_VERSION:
            raise InputError(f"{where} has format version {version}. Upgrade racecar_rl.")
        return arrays
