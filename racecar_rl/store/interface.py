"""Where a run's files live. There is no rename or append, so that an object store fits."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext


class Store(ABC):
    location: str
    """What a user would type to name it."""

    @abstractmethod
    def put(self, key: str, data: bytes) -> None:
        """Readers see the old file or the whole new one, never a part."""

    @abstractmethod
    def get(self, key: str) -> bytes | None:
        """None if there is no such file."""

    @abstractmethod
    def list(self, folder: str = "") -> list[str]:
        """The keys of every file under a folder, sorted."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """A missing file is no error."""

    def later(self, chore: Callable[[], None]) -> None:
        """Do some tidying once the writes so far are stored. A remote store keeps nobody waiting for it."""
        chore()

    def writing(self) -> AbstractContextManager[None]:
        """Be the only trainer of this run for a block. Raises InputError while another is alive."""
        return nullcontext()

    def where(self, key: str) -> str:
        return f"{self.location}/{key}"
