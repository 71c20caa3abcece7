"""One worker's table and text log."""

import csv
import io
from collections import Counter

from racecar_rl.store.interface import Store
from racecar_rl.workers.console import log
from racecar_rl.workers.model_based.messages import Output

TIMES = ("step", "sleep", "pull", "push", "sync", "blocked")
DENSE_ROWS = 2000
"""After each this many rows, they come half as often."""


class WorkerLog:
    def __init__(self, store: Store, name: str) -> None:
        """A resumed run's rows follow those that are stored."""
        self._store, self._name = store, name
        self._keys = f"metrics/{name}/progress.csv", f"metrics/{name}/log.txt"
        self._table, self._text = io.StringIO(), io.StringIO()
        for file, key in zip((self._table, self._text), self._keys, strict=True):
            file.write((store.get(key) or b"").decode(errors="replace"))
        self._totals, self._rows = Counter[str](), 0

    def add(self, output: Output, elapsed: float, pulled: bool, version: int, staleness: int) -> None:
        """`version` counts the pushes that it has taken in, and `staleness` those that came since."""
        totals = self._totals
        totals.update(steps=1, pulls=int(pulled), pushes=int(output.message is not None))
        if output.note:
            self._text.write(f"{elapsed:.1f} s: {output.note}\n")
            log.info("%5.0f s   %s %s", elapsed, self._name, output.note)
        if totals["steps"] % 2 ** (self._rows // DENSE_ROWS):
            return
        row = {
            "seconds": elapsed,
            **{f"{name}_seconds": output.seconds.get(name, 0.0) for name in TIMES},
            **totals,
            "steps_per_pull": totals["steps"] / max(totals["pulls"], 1),
            "version": version,
            "staleness": staleness,
            **output.figures,
        }
        writer = csv.writer(self._table, lineterminator="\n")
        if not self._table.tell():
            writer.writerow(row)
        writer.writerow(f"{value:.7g}" for value in row.values())
        self._rows += 1

    def flush(self) -> None:
        for file, key in zip((self._table, self._text), self._keys, strict=True):
            if file.tell():
                self._store.put(key, file.getvalue().encode())
