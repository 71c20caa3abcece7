"""What one copy of a reward file costs, and so how many cars can each have their own."""

import math
from typing import NamedTuple

import psutil

from racecar_rl.errors import InputError
from racecar_rl.settings.text import MEGABYTE

MEMORY_BUDGET = 512 * MEGABYTE
IMPORT_BUDGET_SECONDS = 15.0
"""For the copies of all cars together. Neither follows the machine, so that a seed repeats a run anywhere."""

_SMALL, _QUICK_SECONDS = MEGABYTE, 0.05
"""Ordinary files cost under a tenth of these, so noise in the measurement never limits their cars."""


class Footprint(NamedTuple):
    """Of each further copy in a process. Installed libraries are shared, and do not count."""

    memory: float = 0.0
    """Bytes."""
    import_seconds: float = 0.0

    def cars(self, tracks: int) -> int | None:
        """How many fit, with a copy for each track, or None for any number."""
        room = [
            *([MEMORY_BUDGET / self.memory] if self.memory > _SMALL else ()),
            *([IMPORT_BUDGET_SECONDS / self.import_seconds] if self.import_seconds > _QUICK_SECONDS else ()),
        ]
        # A power of two, so that nearly equal measurements give the same number.
        return 2 ** int(math.log2(max(min(room) / tracks, 1))) if room else None

    def require_room(self, reward: str, cars: int, tracks: int) -> None:
        needed, present = self.memory * cars * tracks, psutil.virtual_memory().total
        if self.memory > _SMALL and needed > present:
            raise InputError(
                f"{reward} takes {self.memory / MEGABYTE:,.0f} MB, for each car on each track. "
                f"{cars * tracks:,} copies need {needed / MEGABYTE:,.0f} MB, and this machine has "
                f"{present / MEGABYTE:,.0f} MB. Use fewer {'cars' if cars > 1 else 'tracks'}."
            )
