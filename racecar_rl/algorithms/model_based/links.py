"""The parameter servers and data buffers. On Ray each is an actor, so this file imports nothing heavy."""

import pickle
from collections.abc import Hashable
from typing import Any, Protocol

from racecar_rl.parallel.hosted import Hosted


class Link(Protocol):
    """Carries messages from one kind of worker to another. A version is a count of pushes."""

    def push(self, message: Any) -> None: ...

    def pull(self, reader: Hashable) -> tuple[Any, int]:
        """What is new to this reader, or None, and the version that the reader then has."""

    def version(self) -> int: ...


class Server(Link, Protocol):
    def newest(self) -> Any:
        """None before the first push. Looking does not count as a request."""

    def is_asked(self) -> bool:
        """Whether any reader has pulled since the last push."""


class ParameterServer(Server):
    """The last writer wins, so a stalled reader costs no memory."""

    def __init__(self) -> None:
        self._newest: Any = None
        self._version = 0
        self._is_asked = True
        self._held: dict[Hashable, int] = {}

    def push(self, message: Any) -> None:
        self._newest = message
        self._version += 1
        self._is_asked = False

    def pull(self, reader: Hashable) -> tuple[Any, int]:
        is_new = self._held.get(reader, 0) < self._version
        self._held[reader] = self._version
        self._is_asked = True
        return self._newest if is_new else None, self._version

    def version(self) -> int:
        return self._version

    def newest(self) -> Any:
        return self._newest

    def is_asked(self) -> bool:
        return self._is_asked


class DataBuffer(Link):
    """One model worker's queue. A pull empties it, and nothing is dropped."""

    def __init__(self) -> None:
        self._waiting: list[Any] = []
        self._version = 0

    def push(self, message: Any) -> None:
        self._waiting.append(message)
        self._version += 1

    def pull(self, reader: Hashable) -> tuple[list[Any] | None, int]:
        messages, self._waiting = self._waiting, []
        return messages or None, self._version

    def version(self) -> int:
        return self._version


class RemoteLink(Server):
    """A link on a Ray actor. Messages stay pickled there, so the actor never imports their classes."""

    def __init__(self, link: Hosted) -> None:
        self._link = link

    def push(self, message: Any) -> None:
        self._link.call("push", pickle.dumps(message))

    def pull(self, reader: Hashable) -> tuple[Any, int]:
        pickled, version = self._link.call("pull", reader)
        return _unpickled(pickled), version

    def version(self) -> int:
        return self._link.call("version")

    def newest(self) -> Any:
        return _unpickled(self._link.call("newest"))

    def is_asked(self) -> bool:
        return self._link.call("is_asked")


def _unpickled(pickled: bytes | list[bytes] | None) -> Any:
    if isinstance(pickled, list):
        return list(map(pickle.loads, pickled))
    return pickle.loads(pickled) if pickled else None
