"""The driving that a run learns from, and the driving that it is judged on. The two never mix."""

from collections.abc import Iterable

from racecar_rl.errors import InputError
from racecar_rl.learn.gcg.pool import Pool
from racecar_rl.policy.gcg.design import CUES, Design
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.store.access import open_store
from racecar_rl.store.interface import Store
from racecar_rl.store.rollouts import PURPOSES, Episode, Purpose, Rollouts
from racecar_rl.workers.console import log
from racecar_rl.workers.gcg.labeller import Labeller


class Pools:
    def __init__(self, settings: TrainingSettings, store: Store, labeller: Labeller, design: Design) -> None:
        self._labeller, self._settings = labeller, settings
        self.training = Pool(settings.buffer_size, list(CUES | design.cues))
        self.evaluation = Pool(settings.buffer_size, list(CUES | design.cues))
        self._own = {purpose: Rollouts(store, purpose) for purpose in PURPOSES}

    def add(self, purpose: Purpose, episodes: Iterable[Episode]) -> list[Episode]:
        """Returns those that could be taken, with their new labels."""
        pool, taken = self.training if purpose == "training" else self.evaluation, []
        for episode in episodes:
            if episode.frames is None or episode.ending == "unfinished":
                flaw = "has no frames" if episode.frames is None else "is unfinished"
                log.warning("Note: an episode of %d steps %s, and is left out.", episode.steps, flaw)
                continue
            taken.append(self._labeller.complete(episode))
            pool.add(taken[-1])
        return taken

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
