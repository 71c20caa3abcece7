"""The .tar.gz that the physical car loads, and those of logs. An archive is only ever unpacked in memory."""

import gzip
import io
import json
import re
import tarfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from racecar_rl.errors import InputError
from racecar_rl.settings.text import MEGABYTE, read_bytes
from racecar_rl.store.memory import MemoryStore

METADATA_FILE, GRAPH_FILE = "model_metadata.json", "agent/model.pb"
MAX_BYTES, MAX_FILES = 1024 * MEGABYTE, 10_000
_RUN_FOLDER = re.compile(r"\d\d?|model|metrics|logs|sim-trace|\w+-simtrace|evaluation-\d+")
"""The folders at the top of a run, which do not just wrap it."""


def pack(metadata: Mapping[str, Any], frozen: bytes) -> bytes:
    """Nothing is dated, so equal models are equal files."""
    files = {METADATA_FILE: json.dumps(metadata, indent=2).encode(), GRAPH_FILE: frozen}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return gzip.compress(buffer.getvalue(), compresslevel=1, mtime=0)  # weights hardly shrink


def unpack(data: bytes, source: str) -> MemoryStore:
    """Its plain files, but for the `._` twins that macOS adds."""
    files = {}
    try:
        # Some browsers decompress a download and keep its name.
        plain = _inflate(data) if data[:2] == b"\x1f\x8b" else data
        if len(plain) > MAX_BYTES:
            raise InputError(f"{source} unpacks to more than the limit of {MAX_BYTES // MEGABYTE} MB.")
        with tarfile.open(fileobj=io.BytesIO(plain), mode="r:") as archive:
            for count, member in enumerate(archive, 1):
                if count > MAX_FILES:
                    raise InputError(f"{source} holds more than the limit of {MAX_FILES:,} files.")
                path = PurePosixPath(member.name)
                is_wanted = member.isfile() and not member.issparse() and not path.name.startswith("._")
                if is_wanted and (file := archive.extractfile(member)):
                    files[str(path)] = file.read()
    except (tarfile.TarError, zlib.error, EOFError, OSError, ValueError, RecursionError) as error:
        raise InputError(f"{source} is damaged, or is not a .tar.gz archive: {error}.") from error
    return MemoryStore(source, files)


def is_archive(name: str) -> bool:
    return name.lower().endswith((".gz", ".tgz", ".tar"))


def open_archive(path: Path) -> MemoryStore:
    """A run's files, without the folders that the archive wraps them in."""
    archive = unpack(read_bytes(path, MAX_BYTES), str(path))
    files = {key: archive.get(key) or b"" for key in archive.list() if not key.endswith(".DS_Store")}
    while len(tops := {key.partition("/")[:2] for key in files}) == 1:
        top, slash = tops.pop()
        if not slash or _RUN_FOLDER.fullmatch(top):
            break
        files = {key.partition("/")[2]: data for key, data in files.items()}
    return MemoryStore(str(path), files)


def _inflate(data: bytes) -> bytes:
    """Stops once past the limit. One read of that size would claim the memory for it, whatever the file."""
    plain = io.BytesIO()
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        while plain.tell() <= MAX_BYTES and (part := file.read(MEGABYTE)):
            plain.write(part)
    return plain.getvalue()
