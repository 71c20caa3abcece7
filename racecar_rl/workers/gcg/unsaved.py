"""Episodes that wait to be written as rollout files."""

from racecar_rl.settings.gcg import GcgOptions
from racecar_rl.store.interface import Store
from racecar_rl.store.rollouts import PURPOSES, Episode, Purpose, Rollouts


class Unsaved:
    def __init__(self, store: Store, options: GcgOptions) -> None:
        self._store, self._options = store, options
        self.episodes: dict[Purpose, list[Episode]] = {purpose: [] for purpose in PURPOSES}

    def steps(self, purpose: Purpose = "training") -> int:
        return sum(episode.steps for episode in self.episodes[purpose])

    def save(self) -> None:
        for purpose, episodes in self.episodes.items():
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
