"""Which checkpoint is the best: deepracer_checkpoints.json."""

import contextlib
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from racecar_rl.errors import InputError
from racecar_rl.policy.model import Model
from racecar_rl.race.laps import Lap
from racecar_rl.store.run import RANKING, Run

UNFINISHED_LAP_MS = 999_999


class Ranking:
    name = ""
    model: Model
    """The best checkpoint's. The name is empty until one has been ranked."""

    def __init__(self, run: Run, metric: str) -> None:
        """A resumed run's best stays so, if it is still whole."""
        self._run, self._metric = run, metric
        self._best: dict[str, Any] = {}
        with contextlib.suppress(InputError, KeyError, TypeError):
            stored = run.get_json(RANKING)["best_checkpoint"]
            self.name, self.model, self._best = stored["name"], run.load(stored["name"]).model, stored

    def add(self, name: str, model: Model, laps: Sequence[Lap], simulated_seconds: float) -> bool:
        """Record a checkpoint's evaluation, and say whether it is now the best. Ties go to the newer."""
        score = self._mean(laps)
        entry = {"name": name, "avg_eval_metric": score, "time_stamp": simulated_seconds}
        best = self._best.get("avg_eval_metric", score)
        is_best = score <= best if self._metric == "laptime" else score >= best
        if is_best:
            self.name, self.model, self._best = name, model, entry
        self._run.put_json(RANKING, {"best_checkpoint": self._best, "last_checkpoint": entry})
        return is_best

    def rescore_best(self, laps: Sequence[Lap]) -> None:
        self._best["avg_eval_metric"] = self._mean(laps)

    def _mean(self, laps: Sequence[Lap]) -> float:
        if self._metric == "laptime":
            return fmean(round(1000 * lap.seconds) if lap.complete else UNFINISHED_LAP_MS for lap in laps)
        return fmean(lap.reward if self._metric == "reward" else lap.progress for lap in laps)
