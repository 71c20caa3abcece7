"""What a reward file prints."""

import contextlib
import io
import os
import sys
from typing import Any, BinaryIO, cast

MAX_OUTPUT = 2**20
"""Bytes kept in a whole run."""


class Output(io.RawIOBase):
    """Takes the place of the process's standard streams, and drops what comes while nobody listens."""

    def __init__(self) -> None:
        self.listening = False
        self._room, self._untagged = MAX_OUTPUT, bytearray()
        self._lines: list[str] = []
        self._stream = io.TextIOWrapper(cast(BinaryIO, self), "utf-8", errors="replace")
        sys.stdout = sys.stderr = self._stream
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self.listening and len(self._untagged) < self._room:
            self._untagged += data
        return len(data)

    def close(self) -> None:
        """Stay open, because the other instances still need it."""

    def listen(self, listening: bool) -> None:
        self._drain()
        self.listening = listening and self._room > 0

    def tag(self, tag: str) -> None:
        """Keep what was printed since the last tag, with this one before each line."""
        self._drain()
        for line in self._untagged.decode(errors="replace").splitlines():
            line = f"[{tag}] {line}\n"
            self._room -= len(line.encode())
            if self._room <= 0:
                self._lines.append(f"[The limit of {MAX_OUTPUT:,} bytes is reached. The rest is dropped.]\n")
                self.listening = False
                break
            self._lines.append(line)
        self._untagged.clear()

    def take(self) -> str:
        lines, self._lines = self._lines, []
        return "".join(lines)

    def _drain(self) -> None:
        for stream in {self._stream, sys.stdout, sys.stderr}:
            with contextlib.suppress(Exception):  # the file may have closed or replaced it
                stream.flush()
