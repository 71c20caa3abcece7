"""What is announced over a car: a penalty as it counts down, and how a lap ended."""

from typing import NamedTuple

import numpy as np

from racecar_rl.race.status import INCIDENTS, Status
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.video import ink

ALERT_RGB = (214, 44, 48)
WIDTH, HEIGHT, TOP = 256, 62, 84
LINGER_STEPS = STEP_HZ
"""How long a notice stays up once the race has moved on."""

_FLAG = (np.indices((9, 3)).sum(axis=0) % 2 * 255).astype(np.uint8).repeat(6, axis=0).repeat(6, axis=1)


class Notice(NamedTuple):
    headline: str
    detail: str
    is_alert: bool = False

    def draw(self, picture: np.ndarray) -> None:
        middle = picture.shape[1] // 2
        left = middle - WIDTH // 2
        ink.panel(picture, left, TOP, WIDTH, HEIGHT, ALERT_RGB if self.is_alert else ink.DARK, opacity=0.86)
        ink.text(picture, middle, TOP + 22, self.headline.upper(), 20, align=ink.CENTRE)
        ink.text(picture, middle, TOP + 45, self.detail, 15, align=ink.CENTRE)
        if not self.is_alert:
            for x in (left + 6, left + WIDTH - 6 - _FLAG.shape[1]):
                ink.stamp(picture, x, TOP + 4, _FLAG, ink.WHITE)


class Notices:
    """A status lasts one step, so this remembers it for long enough to be read."""

    def __init__(self, laps: int) -> None:
        self._laps, self._cause = laps, "Paused"
        self._notice: Notice | None = None
        self._steps_left = 0

    def update(self, car: np.void) -> Notice | None:
        """What to show for the next CAR_ON_FILM."""
        status, time = Status(int(car["status"])), "Race time " + ink.clock(car["time"])
        if status in INCIDENTS:
            self._cause = status.label
        if car["penalty_left"] > 0:
            self._show(Notice(self._cause, f"Penalty {car['penalty_left']:.1f} s", is_alert=True), steps=1)
        elif status in INCIDENTS or status is Status.TIME_UP:
            self._show(Notice(status.label, f"at {car['progress']:.0f}% of the lap", is_alert=True))
        elif status is Status.LAP_COMPLETE and car["lap"] < self._laps:
            self._show(Notice(f"Lap {car['lap']:.0f} complete", time))
        elif status is Status.LAP_COMPLETE:
            self._show(Notice("Finished", time))
        elif status is Status.PARK:  # a car also parks after a crash, so what ended its lap stays up
            self._show(self._notice or Notice("Finished", time))
        elif self._steps_left == 0:
            self._notice = None
        self._steps_left = max(self._steps_left - 1, 0)
        return self._notice

    def _show(self, notice: Notice, steps: int = LINGER_STEPS) -> None:
        self._notice, self._steps_left = notice, steps
