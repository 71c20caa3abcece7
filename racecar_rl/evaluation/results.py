"""What a job achieved. `--json` prints these as they are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

from racecar_rl.errors import RacecarError
from racecar_rl.race.laps import Lap
from racecar_rl.race.status import Status


@dataclass(frozen=True)
class LapResult:
    trial: int
    status: str
    complete: bool
    progress: float
    seconds: float
    """With the penalties."""
    penalty_seconds: float
    crashes: int
    off_track: int
    incidents: int
    resets: int
    """The incidents after which the car was put back."""

    @classmethod
    def of(cls, lap: Lap, trial: int) -> "LapResult":
        status = Status.LAP_COMPLETE if lap.complete else lap.status
        counts = lap.count(Status.CRASHED), lap.count(Status.OFF_TRACK), lap.incidents, lap.resets
        return cls(trial, status.label, lap.complete, lap.progress, lap.seconds, lap.penalty_seconds, *counts)


@dataclass(frozen=True)
class LapSummary:
    trials: int
    completed: int
    clean: int
    """Completed without an incident."""
    mean_progress: float
    best_lap_seconds: float | None
    median_lap_seconds: float | None
    total_seconds: float
    penalty_seconds: float
    incidents: int = 0
    resets: int = 0

    @classmethod
    def of(cls, laps: Sequence[Lap | LapResult]) -> "LapSummary":
        times = [lap.seconds for lap in laps if lap.complete]
        return cls(
            trials=len(laps),
            completed=len(times),
            clean=sum(lap.complete and not lap.incidents for lap in laps),
            mean_progress=fmean(lap.progress for lap in laps),
            best_lap_seconds=min(times, default=None),
            median_lap_seconds=median(times) if times else None,
            total_seconds=sum(lap.seconds for lap in laps),
            penalty_seconds=sum(lap.penalty_seconds for lap in laps),
            incidents=sum(lap.incidents for lap in laps),
            resets=sum(lap.resets for lap in laps),
        )

    @property
    def rank(self) -> tuple[float, ...]:
        """Lower is better: most laps, then furthest, then quickest."""
        return -self.completed, -round(self.mean_progress * self.trials, 6), round(self.total_seconds, 6)


@dataclass(frozen=True)
class TrainingResult:
    run: str
    race_type: str
    seconds: float
    steps: int
    checkpoint: str
    """The best one, which `evaluation` and `video` show."""
    evaluation: LapSummary
    video: str | None


@dataclass(frozen=True)
class Rating:
    """In a tournament."""

    elo: float
    low: float
    high: float
    """The ends of the 95 % interval."""
    wins: int
    draws: int
    losses: int
    crashes: int
    """Those in which it was at fault."""

    @property
    def cells(self) -> list[str]:
        """Under RATING_COLUMNS."""
        counts = self.wins, self.draws, self.losses, self.crashes
        return [f"{self.elo:+.0f}", f"{self.low:+.0f} to {self.high:+.0f}", *map(str, counts)]


RATING_COLUMNS = ("Rating", "95 % interval", "Won", "Drawn", "Lost", "Crashes")


@dataclass(frozen=True)
class CarResult:
    name: str
    model: str
    checkpoint: str
    summary: LapSummary
    laps: list[LapResult]
    trace: str
    metrics: str
    videos: list[str]
    """This driver's, in the order of video.frame.VIEWS."""
    position: int = 1
    rating: Rating | None = None


@dataclass(frozen=True)
class RaceResult:
    race_type: str
    track: str
    cars: list[CarResult]
    """In the order of the grid; on a leaderboard, by position."""
    leaderboard: str | None = None
    """Where the table of a leaderboard or tournament is. It is empty if it could not be written."""
    failures: dict[str, str] | None = None
    """Why each of a leaderboard's other entries could not race."""
    reverse: bool = False
    direction: str = ""
    """Clockwise or anticlockwise round a loop, and otherwise forward or reversed."""
    car: str = ""
    """The kind of car that every model drove."""
    continuous: bool = False
    stamp: str = ""
    """The local time of the start, as the 14 digits that name the race's files."""
    not_saved: str | None = None
    """Why some of the race's files could not be written."""

    @property
    def conditions(self) -> str:
        """The track, direction and car, as far as they are known."""
        return ", ".join(filter(None, [self.track, self.direction, self.car and f"car {self.car}"]))

    @property
    def standings(self) -> list[CarResult]:
        return sorted(self.cars, key=lambda car: (car.position, car.name))

    def require_saved(self) -> None:
        """Call this once the result has been shown."""
        if self.not_saved:
            raise RacecarError(f"The race is over, but not all of its files were saved. {self.not_saved}")


def with_positions(cars: Sequence[CarResult]) -> list[CarResult]:
    """Cars that did equally well share a position."""
    return [replace(car, position=1 + sum(o.summary.rank < car.summary.rank for o in cars)) for car in cars]
