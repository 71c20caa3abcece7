"""What a step was, in DeepRacer's words."""

from enum import IntEnum

from racecar_rl.kernels import device


class Status(IntEnum):
    PREPARE = 0
    IN_PROGRESS = 1
    PAUSE = 2
    PARK = 3
    LAP_COMPLETE = 4
    CRASHED = 5
    OFF_TRACK = 6
    IMMOBILIZED = 7
    REVERSED = 8
    TIME_UP = 9
    IDLE = 10
    """The world has no episode to play. Such steps are never logged."""

    @property
    def trace_name(self) -> str:
        """As in a simtrace's `episode_status` column."""
        return self.name.lower()

    @property
    def label(self) -> str:
        """As in the metrics files."""
        return "Time Up" if self is Status.TIME_UP else self.name.replace("_", " ").capitalize()


INCIDENTS = (Status.CRASHED, Status.OFF_TRACK, Status.IMMOBILIZED, Status.REVERSED)


@device
def is_incident(status: int) -> bool:
    return Status.CRASHED.value <= status <= Status.REVERSED.value
