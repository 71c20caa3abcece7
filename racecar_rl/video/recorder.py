"""The recorder: renders frames into MP4 files on a thread of its own, and stores them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from racecar_rl.cache import scratch_folder
from racecar_rl.heartbeat import busy
from racecar_rl.store.access import flush_uploads, open_output
from racecar_rl.video.frame import Film, Frame

if TYPE_CHECKING:
    from racecar_rl.video.writer import VideoWriter


@dataclass(frozen=True)
class Clip:
    """What is being filmed, and where its videos go."""

    film: Film
    outputs: tuple[str, ...]
    """A run's location for each car."""
    number: int = 0
    """The checkpoint, in training."""
    keep_under: str = ""
    """A folder for a second copy, since each evaluation's videos take the same names."""

    def key(self, view: str) -> str:
        return f"mp4/{view}/{self.number}-video.mp4"


class Recording(ABC):
    """A recorder, as the workers see it."""

    @abstractmethod
    def record(self, clip: Clip, frames: Sequence[Frame]) -> None:
        """Returns before the videos are made."""

    @abstractmethod
    def wait(self) -> None:
        """Until every video is stored."""


class Recorder(Recording):
    """A context manager: leaving it drops whatever has not been rendered."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "recorder")
        self._work: list[Future] = []
        self._closing = ExitStack()
        self._folder: Path | None = None
        self._open: tuple[Clip, VideoWriter] | None = None

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._closing.close()

    def add(self, clip: Clip, frames: Sequence[Frame]) -> None:
        """The first frames after a `finish` begin their clip."""
        self._work = [work for work in self._work if not work.done() or work.exception()]
        self._work += [self._thread.submit(self._render, clip, frame) for frame in frames]

    def finish(self) -> None:
        self._work.append(self._thread.submit(self._store))

    def record(self, clip: Clip, frames: Sequence[Frame]) -> None:
        self.add(clip, frames)
        self.finish()

    def wait(self) -> None:
        work, self._work = self._work, []
        with busy("Making the videos"):
            for each in work:
                each.result()
        flush_uploads()

    def _render(self, clip: Clip, frame: Frame) -> None:
        from racecar_rl.video.writer import VideoWriter

        if self._folder is None:  # made late, so that a job without videos needs no temporary folder
            self._folder = self._closing.enter_context(scratch_folder())
        if self._open is None:
            self._open = clip, VideoWriter(clip.film, self._folder)
        self._open[1].add(frame)

    def _store(self) -> None:
        if self._open is None:
            return
        (clip, writer), self._open = self._open, None
        for (car, view), path in writer.close().items():
            store, data = open_output(clip.outputs[car], car, check=False), path.read_bytes()
            store.put(clip.key(view), data)
            if clip.keep_under:
                store.put(f"{clip.keep_under}/{clip.key(view)}", data)
