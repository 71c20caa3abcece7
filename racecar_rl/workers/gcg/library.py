"""The driving that a run learns from, and the driving that it is judged on. The two never mix."""

from collections.abc import Iterable

from racecar_rl.errors import InputError
from racecar_rl.learn.gcg.pool import Pool
from racecar_rl.policy.gcg.design import CUES, Design
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.store.access import open_store
from racecar_rl.store.interface import Store
from racecar_rl.store.rollouts import Episode, Purpose, Rollouts
from racecar_rl.workers.console import log
from racecar_rl.workers.gcg.labeller import Labeller

PURPOSES: tuple[Purpose, ...] = ("training", "evaluation")


class Outbox:
    """Episodes that wait for the next save."""

    def __init__(self, settings: TrainingSettings, store: Store) -> None:
        self._settings, self._store = settings, store
        self.episodes: dict[Purpose, list[Episode]] = {purpose: [] for purpose in PURPOSES}

    def save(self) -> None:
        for purpose, episodes in self.episodes.items():
            if self._settings.save_rollouts:
                Rollouts(self._store, purpose).write(list(map(self._stripped, episodes)))
            episodes.clear()

    def _stripped(self, episode: Episode) -> Episode:
        return episode._replace(
            frames=episode.frames if self._settings.save_frames else None,
            rows=episode.rows if self._settings.save_infos else None,
        )


class Library:
    def __init__(self, settings: TrainingSettings, store: Store, labeller: Labeller, design: Design) -> None:
        self._labeller, self._settings = labeller, settings
        self.pools = {purpose: Pool(settings.buffer_size, list(CUES | design.cues)) for purpose in PURPOSES}
        self._own = {purpose: Rollouts(store, purpose) for purpose in PURPOSES}

    def add(self, purpose: Purpose, episodes: Iterable[Episode]) -> list[Episode]:
        """Returns those that could be taken, with their new labels."""
        taken = []
        for episode in episodes:
            if episode.frames is None or episode.ending == "unfinished":
                flaw = "has no frames" if episode.frames is None else "is unfinished"
                log.warning("Note: an episode of %d steps %s, and is left out.", episode.steps, flaw)
                continue
            taken.append(self._labeller.complete(episode))
            self.pools[purpose].add(taken[-1])
        return taken

    def preload(self) -> None:
        """The folders of `--rollouts`."""
        pool, most = self.pools["training"], self._settings.rollout_steps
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
