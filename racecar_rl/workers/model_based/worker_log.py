"""One worker's table and text log."""

from collections import Counter

from racecar_rl.store.interface import Store
from racecar_rl.store.number_table import NumberTable
from racecar_rl.workers.console import log
from racecar_rl.workers.model_based.messages import Output

TIMES = ("step", "sleep", "pull", "push", "sync", "blocked")
DENSE_ROWS = 2000
"""After each this many rows, they come half as often."""


class WorkerLog:
    def __init__(self, store: Store, name: str) -> None:
        """A resumed run's rows follow those that are stored."""
        self._store, self._name = store, name
        self._table = NumberTable(store, f"metrics/{name}/progress.csv", order=(), digits=7)
        self._text_key = f"metrics/{name}/log.txt"
        self._text = bytearray(store.get(self._text_key) or b"")
        self._totals, self._rows = Counter[str](), 0

    def add(self, output: Output, elapsed: float, pulled: bool, version: int, staleness: int) -> None:
        """`version` counts the pushes that it has taken in, and `staleness` those that came since."""
        totals = self._totals
        totals.update(steps=1, pulls=int(pulled), pushes=int(output.message is not None))
        if output.note:
            self._text += f"{elapsed:.1f} s: {output.note}\n".encode()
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
        self._table.add(row)
        self._rows += 1

    def flush(self) -> None:
        self._table.flush()
        if self._text:
            self._store.put(self._text_key, bytes(self._text))
