"""The driving that GCG learns from and is judged on: in memory, and on its way to the run's files."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from racecar_rl.algorithms.gcg.labeller import Labeller
from racecar_rl.algorithms.gcg.options import GcgOptions, Sampling
from racecar_rl.console import log
from racecar_rl.errors import InputError
from racecar_rl.policy.gcg.design import CUES, Design
from racecar_rl.policy.gcg.network import FRAME
from racecar_rl.race.driving import odometry_of
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.store.access import open_store
from racecar_rl.store.interface import Store
from racecar_rl.store.rollouts import PURPOSES, Episode, Purpose, Rollouts

ALPHA = 0.6
"""A step is drawn in proportion to its priority to this power."""
_LEAST_PRIORITY = 1e-3


class Windows(NamedTuple):
    """N actions from each of a batch of starts. Past its episode's end, a window repeats the last step."""

    places: np.ndarray
    """[batch, N + 1]: the start, and the step after each action."""
    controls: np.ndarray
    """[batch, N, 2]."""
    cues: dict[str, np.ndarray]
    """Each [batch, N + 1]."""
    real: np.ndarray
    """[batch, N]: whether the action was driven."""
    crashed: np.ndarray
    """[batch, N]: whether the car has crashed by the end of the action."""


class EpisodeReplay:
    """A step's place is the number of steps that came before it."""

    def __init__(self, capacity: int, cues: Sequence[str]) -> None:
        self._capacity, self.end = capacity, 0
        self._frames = np.zeros((capacity, *FRAME), np.uint8)  # memory is taken only as it is written
        self._controls = np.zeros((capacity, 2), np.float32)
        self._odometry = np.zeros((capacity, 2), np.float32)
        self._cues = {name: np.zeros(capacity, np.float32) for name in cues}
        self._before, self._after = np.zeros((2, capacity), np.int32)
        """How many steps of its episode lie on each side of a step."""
        self._crashes = np.zeros(capacity, bool)
        self._odds, self._top = np.zeros(capacity), 1.0
        self.before_change: Callable[[], object] = lambda: None
        """Waits for any threads that are reading the pool."""

    def __len__(self) -> int:
        return min(self.end, self._capacity)

    @property
    def can_sample(self) -> bool:
        return bool(self._after[: len(self)].any())

    @property
    def odometry(self) -> np.ndarray:
        """[step, 2], in no order."""
        return self._odometry[: len(self)]

    def add(self, episode: Episode) -> None:
        """A cue that the episode lacks is unknown throughout."""
        assert episode.frames is not None and episode.ending != "unfinished"
        self.before_change()
        steps = np.arange(episode.steps)[-self._capacity :]
        slots = (self.end + steps) % self._capacity
        self._frames[slots], self._controls[slots] = episode.frames[steps], episode.controls[steps]
        self._odometry[slots] = np.nan if episode.rows is None else odometry_of(episode.rows)[steps]
        for name, values in self._cues.items():
            values[slots] = episode.cues[name][steps] if name in episode.cues else np.nan
        self._before[slots], self._after[slots] = steps, episode.steps - 1 - steps
        self._crashes[slots], self._odds[slots] = episode.ending == "crash", self._top
        self.end += episode.steps

    def draw(
        self, count: int, steps: int, sampling: Sampling, random: np.random.Generator, beta: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The starts of windows of `steps` actions, and their importance weights."""
        after, weights = self._after[: len(self)], np.ones(count, np.float32)
        odds = (after > 0) * (self._odds[: len(self)] if sampling == "prioritised" else 1.0)
        slots = _choose(odds, count, random)
        if sampling == "prioritised":
            weights[:] = (odds[slots].min() / odds[slots]) ** beta
        if sampling == "crashes" and (doomed := odds * (self._crashes[: len(self)] & (after <= steps))).any():
            slots[: count // 2] = _choose(doomed, count // 2, random)
            if (spared := odds - doomed).any():
                slots[count // 2 :] = _choose(spared, count - count // 2, random)
        return self.end - 1 - (self.end - 1 - slots) % self._capacity, weights

    def prioritise(self, places: np.ndarray, priorities: np.ndarray) -> None:
        self.before_change()
        odds = np.maximum(priorities, _LEAST_PRIORITY) ** ALPHA
        self._odds[places % self._capacity], self._top = odds, max(self._top, float(odds.max()))

    def windows(self, starts: np.ndarray, steps: int) -> Windows:
        offsets, after = np.arange(steps + 1), self._after[starts % self._capacity, None]
        places = starts[:, None] + np.minimum(offsets, after)
        slots = places % self._capacity
        return Windows(
            places,
            self._controls[slots[:, :-1]],
            {name: values[slots] for name, values in self._cues.items()},
            real=offsets[1:] <= after,
            crashed=(offsets[1:] >= after) & self._crashes[slots[:, :1]],
        )

    def history(self, places: np.ndarray, frames: int, actions: int) -> tuple[np.ndarray, np.ndarray]:
        """The newest frames at each place and the controls before it. What is not its episode's is zero."""
        seen = self._recent(self._frames, places, np.arange(frames)[::-1])
        return seen, self._recent(self._controls, places, np.arange(actions, 0, -1))

    def odometry_history(self, places: np.ndarray, frames: int) -> np.ndarray:
        """What was read with each frame of `history`."""
        return self._recent(self._odometry, places, np.arange(frames)[::-1])

    def _recent(self, values: np.ndarray, places: np.ndarray, ago: np.ndarray) -> np.ndarray:
        reach = np.minimum(self._before[places % self._capacity], places - (self.end - len(self)))[:, None]
        taken = values[(places[:, None] - ago) % self._capacity]
        taken[ago > reach] = 0
        return taken


def _choose(odds: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    total = odds.cumsum()
    return np.searchsorted(total, random.random(count) * total[-1], side="right")


class Replays:
    def __init__(self, settings: TrainingSettings, store: Store, labeller: Labeller, design: Design) -> None:
        self._labeller, self._settings = labeller, settings
        self._needs_infos = bool(design.readings)
        self.training = EpisodeReplay(settings.buffer_size, list(CUES | design.cues))
        self.evaluation = EpisodeReplay(settings.buffer_size, list(CUES | design.cues))
        self._own = {purpose: Rollouts(store, purpose) for purpose in PURPOSES}

    def add(self, purpose: Purpose, episodes: Iterable[Episode]) -> list[Episode]:
        """Returns those that could be taken, with their new labels."""
        pool, taken = self.training if purpose == "training" else self.evaluation, []
        for episode in episodes:
            if flaw := self._flaw(episode):
                log.warning("Note: an episode of %d steps %s, and is left out.", episode.steps, flaw)
                continue
            taken.append(self._labeller.complete(episode))
            pool.add(taken[-1])
        return taken

    def _flaw(self, episode: Episode) -> str:
        if episode.frames is None:
            return "has no frames"
        if self._needs_infos and episode.rows is None:
            return "has no infos to take readings from"
        return "is unfinished" if episode.ending == "unfinished" else ""

    def preload(self) -> None:
        """The folders of `--rollouts`."""
        pool, most = self.training, self._settings.rollout_steps
        for store in map(open_store, self._settings.rollouts):
            for purpose in PURPOSES:
                for episode in (episode for file in Rollouts(store, purpose).news() for episode in file):
                    if most and purpose == "training" and pool.end + episode.steps > most:
                        break
                    self.add(purpose, [episode])
        if self._settings.rollouts:
            if not pool.can_sample:
                raise InputError(
                    f"There is no episode to learn from in {', '.join(self._settings.rollouts)}."
                )
            log.info(f"Loaded {pool.end:,} recorded steps.")

    def fetch(self) -> dict[Purpose, list[Episode]]:
        """The run's own files that have not been read yet."""
        return {
            purpose: [episode for file in rollouts.news() for episode in self.add(purpose, file)]
            for purpose, rollouts in self._own.items()
        }


class UnsavedEpisodes:
    def __init__(self, store: Store, options: GcgOptions) -> None:
        self._store, self._options = store, options
        self.episodes: dict[Purpose, list[Episode]] = {purpose: [] for purpose in PURPOSES}
        self._writer = ThreadPoolExecutor(1, "gcg-saves") if options.background_saves else None
        self._writing: Future[None] | None = None

    def steps(self, purpose: Purpose = "training") -> int:
        return sum(episode.steps for episode in self.episodes[purpose])

    def save(self) -> None:
        """In the background, it first waits for the last save. So no more than one is ever under way."""
        if self._writer and any(self.episodes.values()):
            self.wait()
            handed_over = {purpose: episodes.copy() for purpose, episodes in self.episodes.items()}
            self._writing = self._writer.submit(self._write, handed_over)
            self.discard()
        else:
            self._write(self.episodes)

    def wait(self) -> None:
        """Until the last save is stored. Raises the error of one that failed in the background."""
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def close(self) -> None:
        """End the background thread. Later saves are stored before they return."""
        if self._writer:
            self._writer.shutdown()
            self._writer = None
        self.wait()

    def _write(self, unsaved: dict[Purpose, list[Episode]]) -> None:
        for purpose, episodes in unsaved.items():
            if self._options.save_rollouts:
                Rollouts(self._store, purpose).write(list(map(self._stripped, episodes)))
            episodes.clear()

    def discard(self) -> None:
        for episodes in self.episodes.values():
            episodes.clear()

    def _stripped(self, episode: Episode) -> Episode:
        return episode._replace(
            frames=episode.frames if self._options.save_frames else None,
            rows=episode.rows if self._options.save_infos else None,
        )
