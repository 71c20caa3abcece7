"""Recorded driving. A rollout file is a NumPy archive of episodes, with a format version and a checksum."""

import hashlib
import io
import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.policy.gcg.network import FRAME
from racecar_rl.race.state import RACER
from racecar_rl.state_dict import StateDict, nest, part
from racecar_rl.store.checkpoint import open_zip, reading
from racecar_rl.store.interface import Store

FORMAT_VERSION = 1
Ending = Literal["crash", "time-out", "unfinished"]
Purpose = Literal["training", "evaluation"]
PURPOSES: tuple[Purpose, ...] = get_args(Purpose)
Counts = dict[Purpose, int]
"""Of steps."""

INFOS = (
    *("x", "y", "yaw", "yaw_rate", "measured_speed", "measured_steering", "nose_x", "nose_y"),
    *("course", "progress", "closest_waypoint", "wheels_on", "steering_deg", "speed", "action"),
    *("steps", "wall_clock", "reward", "status", "done", "lap_done"),
)
"""The fields of RACER that files hold and labellers see. Their names are public, and the others' are not."""

log = logging.getLogger(__name__)


class Episode(NamedTuple):
    """Step t holds what was sensed before its action. The last holds the outcome, and its action is void."""

    frames: np.ndarray | None
    """Pooled bytes [step, row, column]."""
    controls: np.ndarray
    """[step, 2]: steering in degrees, and speed."""
    cues: dict[str, np.ndarray]
    """Each [step], and NaN where it is not known."""
    ending: Ending
    rows: np.ndarray | None = None
    """RACER [step]. From a file, only its INFOS are filled."""

    @property
    def steps(self) -> int:
        return len(self.controls)

    @property
    def infos(self) -> dict[str, np.ndarray]:
        return {} if self.rows is None else {name: self.rows[name] for name in INFOS}


class Rollouts:
    """The files for one purpose in a run or a folder. Their names tell how far the driving has got."""

    def __init__(self, store: Store, purpose: Purpose = "training") -> None:
        self._store, self._folder = store, f"rollouts/{purpose}"
        self._name = re.compile(rf"{self._folder}/(\d+)_Steps-(\d+)_[0-9a-f]+\.npz")
        self._read, self._refused = set[str](), set[str]()

    def steps(self) -> int:
        return sum(steps for _, steps, _ in self._files())

    def write(self, episodes: Sequence[Episode]) -> None:
        """The checksum in a name keeps two drivers' files apart."""
        if episodes:
            number = max((number for number, _, _ in self._files()), default=-1) + 1
            data, steps = encode(episodes), sum(episode.steps for episode in episodes)
            key = f"{self._folder}/{number}_Steps-{steps}_{hashlib.sha256(data).hexdigest()[:8]}.npz"
            self._store.put(key, data)

    def news(self) -> Iterator[list[Episode]]:
        """Each file once, in order. One that cannot be read is named once, and tried again at every call."""
        for _, _, key in self._files():
            if key not in self._read:
                try:
                    episodes = decode(self._store.get(key) or b"", self._store.where(key))
                except InputError as error:
                    if key not in self._refused:
                        log.warning("Warning: %s It is left out until it can be read.", error)
                    self._refused.add(key)
                    continue
                self._read.add(key)
                yield episodes

    def _files(self) -> list[tuple[int, int, str]]:
        matches = filter(None, map(self._name.fullmatch, self._store.list(self._folder)))
        return sorted((int(match[1]), int(match[2]), match[0]) for match in matches)


def encode(episodes: Sequence[Episode]) -> bytes:
    arrays = {"format_version": np.array(FORMAT_VERSION)}
    for number, episode in enumerate(episodes):
        own = {"controls": episode.controls, "ending": np.array(episode.ending)}
        own |= nest("cues", episode.cues) | nest("infos", episode.infos)
        own |= {} if episode.frames is None else {"frames": episode.frames}
        arrays |= nest(str(number), own)
    buffer = io.BytesIO()
    np.savez_compressed(buffer, sha256=np.array(_checksum(arrays)), **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def decode(data: bytes, source: str) -> list[Episode]:
    with reading(source, "rollout file"), open_zip(data) as archive:
        arrays = {
            n.removesuffix(".npy"): np.lib.format.read_array(archive.open(n)) for n in archive.namelist()
        }
        if arrays["format_version"] != FORMAT_VERSION:
            raise InputError(f"its format version is {arrays['format_version']}. Upgrade racecar_rl.")
        if str(arrays.pop("sha256")) != _checksum(arrays):
            raise ValueError("its checksum is wrong")
        episodes = (part(str(number), arrays) for number in itertools.count())
        return list(map(_episode, itertools.takewhile(bool, episodes)))


def _checksum(arrays: StateDict) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(name.encode() + arrays[name].tobytes())
    return digest.hexdigest()


def _episode(arrays: StateDict) -> Episode:
    frames, ending = arrays.get("frames"), arrays["ending"].item()
    controls = arrays["controls"].astype(np.float32)
    cues = {name: x.astype(np.float32) for name, x in part("cues", arrays).items()}
    steps, infos = len(controls), part("infos", arrays)
    if not steps or controls.shape != (steps, 2) or not np.isfinite(controls).all():
        raise ValueError("an episode's controls are not pairs of finite numbers")
    if frames is not None and (frames.shape, frames.dtype) != ((steps, *FRAME), np.uint8):
        raise ValueError(f"an episode's frames are not {FRAME[1]}x{FRAME[0]} bytes, one for each step")
    if any(x.shape != (steps,) or np.isinf(x).any() for x in cues.values()) or ending not in get_args(Ending):
        raise ValueError("an episode's cues or its ending are not as the format says")
    rows = np.zeros(steps, RACER)
    for name in infos.keys() & set(INFOS):
        rows[name] = infos[name]
    return Episode(frames, controls, cues, ending, rows if infos else None)
