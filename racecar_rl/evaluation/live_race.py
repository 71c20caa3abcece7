"""A race in the free-running simulator: its laps and standings as it goes, and its files at the end."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from racecar_rl.evaluation.conditions import RaceConditions
from racecar_rl.evaluation.entrants import Entrant, enter
from racecar_rl.evaluation.heat import Heat, noting_errors
from racecar_rl.evaluation.result_files import write_race
from racecar_rl.evaluation.results import LapResult, LapSummary, RaceResult
from racecar_rl.evaluation.trials import Trial, png_of
from racecar_rl.race.driving import Decision, Policy
from racecar_rl.race.env import Steps
from racecar_rl.race.laps import split_laps
from racecar_rl.race.refereed_drive import RefereedDrive
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.state import snapshot
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.sensors import Observation, Sensor
from racecar_rl.settings.simulation import SimulationSettings
from racecar_rl.sim.interface import Simulator
from racecar_rl.store.access import flush_uploads, open_output, open_store
from racecar_rl.store.evaluation_log import free_stamp
from racecar_rl.store.lookup import new_run_folder
from racecar_rl.video.recorder import Recording

OWN_NODE = "a ROS 2 node"
"""What a result names as the model of a car that we did not drive."""


class Standing(NamedTuple):
    position: int
    summary: LapSummary


@dataclass(frozen=True)
class RaceCard:
    """Who races, and how."""

    settings: EvaluationSettings
    conditions: RaceConditions
    entries: Sequence[Entrant]

    @classmethod
    def of(
        cls, asked: SimulationSettings, conditions: RaceConditions, models: Mapping[str, str | None]
    ) -> "RaceCard":
        """`models` has each car's name, with its model unless the user's own node drives it."""
        shared = (asked.model_fields_set & EvaluationSettings.model_fields.keys()) - {"goal"}
        chosen = {name: getattr(asked, name) for name in shared}
        if len(models) > 1 and asked.race_type == "TIME_TRIAL":
            chosen["race_type"] = "HEAD_TO_MODEL" if len(models) == 2 else "F1"
        drivers = tuple(model or OWN_NODE for model in models.values())
        settings = EvaluationSettings.model_validate(
            chosen | {"models": drivers, "trials": asked.laps, "continuous": True, "video": asked.video}
        )
        entries: list[Entrant] = []
        for index, (car, model) in enumerate(models.items()):
            named = bool(model) or index < len(asked.names)
            own = settings if named else settings.model_copy(update={"names": (car,) * len(models)})
            entries.append(enter(own, index, entries, {OWN_NODE: (DEFAULT_METADATA, _Elsewhere())}))
        return cls(settings, conditions, entries)


class LiveRace:
    """Takes the result's folder on construction, so that a bad one is found before the cars start."""

    def __init__(self, card: RaceCard, drive: RefereedDrive) -> None:
        self.card, self.drive = card, drive
        folder = card.settings.out or new_run_folder()
        places = [f"{folder}/{car.name}" for car in drive.cars] if len(drive.cars) > 1 else [folder]
        self._stores = [open_output(place, car) for car, place in enumerate(places)]
        self._home = open_store(folder)
        self._heat = _DrivenHeat(card.settings, card.conditions, free_stamp([*self._stores, self._home]))
        self._heat.announce(card.entries, self._stores)
        self._views: list[tuple[bytes, ...]] = []

    def step(self) -> None:
        drive, before = self.drive, self.drive.race_steps
        filmed = self.card.settings.video and not drive.driverless
        views = tuple(png_of(drive.sense(car, Sensor.CAMERA)) for car in drive.cars) if filmed else ()
        drive.step()
        del self._views[before:]  # those of a race that a reset abandoned
        if filmed and drive.race_steps > before:
            self._views.append(views)

    def laps(self, car: int) -> list[LapResult]:
        """Of a race that has started. The last one may be under way."""
        return [LapResult.of(lap, n) for n, lap in enumerate(split_laps(self.drive.judged.rows[:, car]), 1)]

    def standings(self) -> list[Standing]:
        """Of a race that has started, in the order of the grid. Cars are ranked as in the result."""
        summaries = [LapSummary.of(self.laps(car)) for car in range(len(self.drive.cars))]
        return [Standing(1 + sum(other.rank < own.rank for other in summaries), own) for own in summaries]

    def save(self, simulator: Simulator, recorder: Recording, filmed: bool) -> RaceResult:
        """Store a race that has started, as far as it got."""
        steps = Steps(*map(snapshot, self.drive.judged))
        reward = BuiltinReward("centre-line", [self.drive.track])
        steps.rows["reward"] = reward(Steps(steps.rows[:, None], steps.objects[:, None]), "evaluation")[:, 0]
        heat = replace(self._heat, driven=[Trial(*steps, self._views if filmed else [])])
        errors: list[str] = []
        result = heat.result(heat.run(self.card.entries, self._stores, simulator, recorder, errors))
        with noting_errors(errors):
            write_race(self._home, result)
        with noting_errors(errors):
            recorder.wait()
            flush_uploads()
        return replace(result, not_saved=next(iter(errors), None))


@dataclass(frozen=True)
class _DrivenHeat(Heat):
    """Stores trials that have been driven already."""

    driven: Sequence[Trial] = field(default=(), kw_only=True)

    def _play(self, entries: Sequence[Entrant], simulator: Simulator) -> Iterator[Trial]:
        return iter(self.driven)


class _Elsewhere(Policy):
    """An entrant's policy when that is in another process."""

    sensors = ()

    def act(self, observation: Observation) -> Decision:
        raise TypeError("This car is driven through its topics.")
