"""An evaluation's simtrace and metrics, for one car."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta

from racecar_rl.race.laps import Lap
from racecar_rl.store.interface import Store
from racecar_rl.store.metrics import evaluation_item
from racecar_rl.store.simtrace import HEADER, trace_lines

RESULTS = "race-results"
LEADERBOARD = "leaderboard.csv"


def result_key(stamp: str) -> str:
    return f"{RESULTS}/{stamp}.json"


def trace_key(stamp: str, part: int = 0) -> str:
    return f"evaluation-{stamp}/evaluation-simtrace/{part}-iteration.csv"


def metrics_key(stamp: str) -> str:
    return f"metrics/evaluation/evaluation-{stamp}.json"


def params_key(stamp: str) -> str:
    return f"evaluation-{stamp}/evaluation_params.yaml"


def free_stamp(stores: Sequence[Store]) -> str:
    """The time as 14 digits, or the first later second that no evaluation in these stores has taken."""
    moment = datetime.now()
    while True:
        stamp = f"{moment:%Y%m%d%H%M%S}"
        if not any(store.list(f"evaluation-{stamp}") or store.get(result_key(stamp)) for store in stores):
            return stamp
        moment += timedelta(seconds=1)


def write_evaluation(store: Store, stamp: str, laps: Sequence[Lap], track_length: float) -> tuple[str, str]:
    """Returns where the trace and the metrics are."""
    lines, items, clock = [HEADER], [], 0
    for number, lap in enumerate(laps):
        lines.append(trace_lines(lap.rows, number, clock, track_length))
        items.append(evaluation_item(lap, clock, number + 1))
        clock += len(lap.rows)
    trace, metrics = trace_key(stamp), metrics_key(stamp)
    store.put(trace, "".join(lines).encode())
    store.put(metrics, json.dumps({"metrics": items}, indent=1).encode())
    return store.where(trace), store.where(metrics)
