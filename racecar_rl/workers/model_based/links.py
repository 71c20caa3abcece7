"""The links between workers. They live with the coordinator, and so are the same on processes and on Ray."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

Message = TypeVar("Message")


class Parameters(Generic[Message]):
    """A parameter server. The last writer wins, so a stalled reader costs no memory."""

    def __init__(self) -> None:
        self.newest: Message | None = None
        self.version, self.asked = 0, True
        """`asked` says whether any reader has pulled since the last push."""
        self._held: dict[Hashable, int] = {}

    def push(self, message: Message) -> None:
        self.newest, self.version, self.asked = message, self.version + 1, False

    def pull(self, reader: Hashable) -> Message | None:
        """None if the reader has the newest already."""
        is_new, self._held[reader], self.asked = self.held_by(reader) < self.version, self.version, True
        return self.newest if is_new else None

    def held_by(self, reader: Hashable) -> int:
        return self._held.get(reader, 0)


class Buffers(Generic[Message]):
    """A queue for each reader. Every message goes to all of them, and none is dropped."""

    def __init__(self, readers: Iterable[Hashable]) -> None:
        self.waiting: dict[Hashable, list[Message]] = {reader: [] for reader in readers}
        self.version = 0

    def push(self, message: Message) -> None:
        self.version += 1
        for queue in self.waiting.values():
            queue.append(message)

    def pull(self, reader: Hashable) -> list[Message]:
        messages, self.waiting[reader] = self.waiting[reader], []
        return messages

    def held_by(self, reader: Hashable) -> int:
        return self.version - len(self.waiting[reader])
