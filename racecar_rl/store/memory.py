"""A Store for a worker that cannot reach the run. Its files travel to the trainer with its results."""

from collections.abc import Mapping

from racecar_rl.store.interface import Store


class MemoryStore(Store):
    def __init__(self, location: str, files: Mapping[str, bytes]) -> None:
        """`files` are copies of those that the worker will read."""
        self.location, self._copies = location, dict(files)
        self._written: dict[str, bytes] = {}

    def put(self, key: str, data: bytes) -> None:
        self._written[key] = data

    def get(self, key: str) -> bytes | None:
        return self._written.get(key, self._copies.get(key))

    def list(self, folder: str = "") -> list[str]:
        return sorted(
            key for key in self._copies | self._written if not folder or key.startswith(f"{folder}/")
        )

    def delete(self, key: str) -> None:
        self._copies.pop(key, None)
        self._written.pop(key, None)

    def take_written(self) -> dict[str, bytes]:
        written, self._written = self._written, {}
        return written
