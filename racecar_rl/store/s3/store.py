"""A Store under a prefix of a bucket. Writes return at once, and reads see them."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from racecar_rl.store.interface import Store
from racecar_rl.store.s3.lease import LEASE, leased
from racecar_rl.store.s3.server import Address
from racecar_rl.store.s3.uploads import Uploads


class S3Store(Store):
    def __init__(self, location: str, uploads: Uploads) -> None:
        self._root, self._uploads = Address.parse(location), uploads
        self.location = str(self._root)

    def check(self) -> None:
        self._uploads.server.check(self._root)

    def put(self, key: str, data: bytes) -> None:
        self._uploads.put(self._root / key, data)

    def get(self, key: str) -> bytes | None:
        return self._uploads.get(self._root / key)

    def list(self, folder: str = "") -> list[str]:
        found = self._uploads.list(self._root / (folder and f"{folder}/"))
        keys = (address.key.removeprefix((self._root / "").key) for address in found)
        return [key for key in keys if key != LEASE]

    def delete(self, key: str) -> None:
        self._uploads.delete(self._root / key)

    def later(self, chore: Callable[[], None]) -> None:
        self._uploads.later(chore)

    def writing(self) -> AbstractContextManager[None]:
        return leased(self._root, self._uploads)
