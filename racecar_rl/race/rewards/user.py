"""What running a user's reward_function.py involves, with or without a sandbox."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from racecar_rl.race.env import Steps
from racecar_rl.race.rewards.footprint import Footprint
from racecar_rl.race.rewards.host.faults import Fault
from racecar_rl.race.rewards.host.program import read_source
from racecar_rl.race.rewards.host.scorer import Turn
from racecar_rl.race.rewards.interface import Reward, RewardError
from racecar_rl.race.rewards.params import Calls
from racecar_rl.race.rewards.survey import Survey
from racecar_rl.settings.training import RewardOptions
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.track.track import Track


class Share(NamedTuple):
    """Part of a batch, as calls that are sorted by the car that makes them."""

    chosen: np.ndarray
    """Flat indices of the rows, in the order of the calls."""
    turns: list[Turn]
    calls: Calls


class UserReward(Reward):
    def __init__(self, path: Path, tracks: Sequence[Track], options: RewardOptions) -> None:
        self.path = path.absolute()
        self.source = read_source(path)
        self.seconds = 0.0
        """Processor time that the calls have taken."""
        self._tracks = [t.without_repeats() if options.waypoints == "unique" else t for t in tracks]
        self._survey = Survey(self._tracks, options.first_step)
        self._output: list[str] = []
        self._clocks: dict[tuple[str, int], tuple[float, float]] = {}  # offset and latest time

    @abstractmethod
    def measure(self, steps: Steps | None) -> Footprint:
        """Of the import, and of the first call among `steps`."""

    @abstractmethod
    def user_files(self) -> dict[str, Path]:
        """What it has imported or read so far, by its place in a copy of the file's folder."""

    def take_output(self) -> str:
        output, self._output = self._output, []
        return "".join(output)

    def _share(self, steps: Steps, scene: str, chosen: np.ndarray) -> Share:
        rows, tracks = steps.rows.ravel(), len(self._tracks)
        instances = chosen % steps.rows[0].size * tracks + rows["course"][chosen] // 2
        chosen = chosen[np.argsort(instances, kind="stable")]
        calls, turns, start = self._survey.calls(*steps, chosen), [], 0
        for instance, count in np.transpose(np.unique(instances, return_counts=True)).tolist():
            car, track = divmod(instance, tracks)
            is_heard = scene == "training" and car == 0
            episodes = rows["episode"][chosen[start : start + count]].tolist() if is_heard else None
            turns.append(Turn(scene, car, track, count, episodes))
            self._keep_rising(scene, instance, calls.cars["time"][start : start + count])
            start += count
        return Share(chosen, turns, calls)

    def _keep_rising(self, scene: str, instance: int, times: np.ndarray) -> None:
        """A scene that is built again starts its clock again, and an instance's must go on."""
        offset, latest = self._clocks.get((scene, instance), (0.0, 0.0))
        if times[0] + offset <= latest:
            offset = latest + 1 / STEP_HZ - times[0]
        if offset:
            times += offset
        self._clocks[scene, instance] = offset, times[-1]

    def _error(self, steps: Steps, share: Share, fault: Fault) -> RewardError:
        if fault.call is None:
            return import_error(fault)
        row = steps.rows.flat[share.chosen[fault.call]]
        params = next(share.calls.part(fault.call, fault.call + 1).params(self._survey.lines))
        place = (
            "The car was at ({x:.2f}, {y:.2f}), between waypoints {closest_waypoints[0]} and "
            "{closest_waypoints[1]} of {track}, at step {steps:.0f} of episode {episode}, "
            "steering {steering_angle:g} degrees at {speed:g} m/s."
        ).format(**params, track=self._tracks[row["course"] // 2].name, episode=row["episode"])
        return RewardError(f"{fault.message}\n{place}", params, fault.exception)


def import_error(fault: Fault) -> RewardError:
    return RewardError(f"{fault.message}\nThis was while importing the file.", {}, fault.exception)
