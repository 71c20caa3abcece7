"""What a worker on the pool writes and films, on its way back to the process that holds the real store."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from racecar_rl.errors import RacecarError
from racecar_rl.store.interface import Store
from racecar_rl.store.memory import MemoryStore
from racecar_rl.video.frame import Frame
from racecar_rl.video.recorder import Clip, Recording


class Parcel(NamedTuple):
    result: Any
    """What the job returned, or the RacecarError that it raised."""
    files: dict[str, bytes]
    clips: list[tuple[Clip, Sequence[Frame]]]

    def unpack(self, store: Store, recorder: Recording) -> Any:
        for key, data in self.files.items():
            store.put(key, data)
        for clip, frames in self.clips:
            recorder.record(clip, frames)
        if isinstance(self.result, RacecarError):
            raise self.result
        return self.result


class Outbox(Recording):
    def __init__(self, location: str, copies: Mapping[str, bytes]) -> None:
        """`copies` are the files that the worker will read."""
        self.store = MemoryStore(location, copies)
        self._clips: list[tuple[Clip, Sequence[Frame]]] = []

    def record(self, clip: Clip, frames: Sequence[Frame]) -> None:
        self._clips.append((clip, frames))

    def wait(self) -> None:
        """The recorder at the other end makes the videos, and waits for them."""

    def pack(self, result: Any) -> Parcel:
        clips, self._clips = self._clips, []
        return Parcel(result, self.store.take_written(), clips)
