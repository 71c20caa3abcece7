"""Reads the files of the simapp's `bundle` folder, from the web, a checkout or an archive."""

import functools
import lzma
import tarfile
import urllib.parse
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from racecar_rl.cache import scratch_folder
from racecar_rl.errors import InputError, RacecarError, did_you_mean
from racecar_rl.settings.text import MEGABYTE, read_bytes
from racecar_rl.track import download
from racecar_rl.track.simapp import (
    STORED_AS,
    Checksums,
    checksum,
    is_whole,
    listing,
    simapp_folder,
    world_name,
)

MAX_BYTES = 100 * MEGABYTE
"""Of one file. GitHub holds none that is larger."""
PATIENCE = 1800.0
"""Seconds for the whole of one file's content."""


class Bundle:
    """Gives only files that match their checksums, and asks its source for no content that is here."""

    def __init__(self, source: str, read: Callable[[str], bytes], error: type[RacecarError]) -> None:
        self._source = source
        self._read = read
        self._error = error
        self._copies: dict[str, list[Path]] = {}  # most worlds share their largest textures
        for files in (listing().car, *listing().worlds.values()):
            for path, expected in files.items():
                self._copies.setdefault(expected, []).append(simapp_folder() / path)

    def add_copy(self, file: Path, expected: str) -> None:
        """Another place on this machine that may hold the content with that checksum."""
        self._copies.setdefault(expected, []).append(file)

    def read(self, path: str, expected: str) -> bytes:
        for file in self._copies.get(expected, ()):
            if is_whole(file, expected):
                return file.read_bytes()
        data = self._read(path)
        if checksum(data) != expected:
            raise self._error(
                f"{path} from {self._source} does not match its checksum. "
                f"It is damaged, or is not that of the simapp's commit {download.SIMAPP_COMMIT[:7]}."
            )
        return data


def route_of(name: str, has_older_commits: bool) -> tuple[str, str]:
    """The path and the checksum of a track's file."""
    routes = listing().routes
    if not (has_older_commits and name in download.OLDER_COMMITS):
        name = STORED_AS.get(name, name)
    if name not in routes:
        raise InputError(f"DeepRacer has no track called {name}.{did_you_mean(name, [*routes, *STORED_AS])}")
    return f"routes/{name}.npy", routes[name]


def files_to_fetch(names: Sequence[str]) -> Checksums:
    """Those of the car and of these tracks' worlds that are absent or damaged."""
    files = dict(listing().car)
    for world in filter(None, map(world_name, names)):
        files |= listing().worlds[world]
    return {path: each for path, each in files.items() if not is_whole(simapp_folder() / path, each)}


@contextmanager
def open_bundle(source: Path | None, paths: Collection[str]) -> Iterator[Bundle]:
    """A checkout or an archive from which to read those paths, or without one the community's repository."""
    if source is None:
        yield Bundle(download.SIMAPP_URL, _fetch, RacecarError)
    elif source.is_dir():
        folder = source / "bundle" if (source / "bundle").is_dir() else source
        yield Bundle(str(source), functools.partial(_read, source, folder), InputError)
    else:
        with scratch_folder() as scratch:
            _unpack(source, paths, scratch)
            yield Bundle(str(source), functools.partial(_read, source, scratch), InputError)


def _fetch(path: str) -> bytes:
    commit = download.OLDER_COMMITS.get(path.removeprefix("routes/").removesuffix(".npy"))
    root = download.SIMAPP_URL.replace(download.SIMAPP_COMMIT, commit or download.SIMAPP_COMMIT)
    return download.fetch(f"{root}/bundle/{urllib.parse.quote(path)}", MAX_BYTES, PATIENCE)


def _read(source: Path, folder: Path, path: str) -> bytes:
    if not (folder / path).is_file():
        raise InputError(f"{source} does not hold the simapp's bundle/{path}.")
    return read_bytes(folder / path, MAX_BYTES)


def _unpack(archive: Path, paths: Collection[str], folder: Path) -> None:
    """Only plain files are written, and only at these paths of ours, whatever else the archive names."""
    try:
        for name, content in _members(archive):
            path = name.removeprefix("./").split("bundle/", 1)[-1]
            if path in paths:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content.read(MAX_BYTES))
    except OSError as error:
        raise InputError(f"Cannot unpack {archive}: {error.strerror or error}.") from None
    except (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, RuntimeError):
        raise InputError(f"{archive} is damaged, or is not a tar or zip archive.") from None


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for name in zipped.namelist():
                with zipped.open(name) as entry:
                    yield name, entry
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, content
