"""What the data shows, in plain words. Each function is silent unless its evidence is more than chance."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from racecar_rl.evaluation.announcing import listed
from racecar_rl.report.page.actions import ActionUse
from racecar_rl.report.page.circuit import Circuit
from racecar_rl.report.page.crashes import commonest_cause
from racecar_rl.report.page.driving import Driving
from racecar_rl.report.page.lap import Comparison
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.sim.car import MAX_SPEED

CHANCE = 0.01
FEWEST = 9
"""Episodes of a kind, below which nothing is said of them."""
_STEPS_PER_ACTION = 100
_RARE = 0.02
"""Of an even share of the steps. A policy that explores tries every action now and then."""
_STRETCH = 40


class Finding(NamedTuple):
    kind: str
    headline: str
    detail: str


def worst_bend(latest: Driving, circuit: Circuit, objects: ObjectOptions) -> Finding | None:
    if not len(rows := latest.incidents):
        return None
    # Two steps earlier the car is still nearest to its own stretch of road.
    earlier = np.maximum(rows - 2, np.repeat(latest.starts, latest.episodes["steps"])[rows])
    places = circuit.sector_at(circuit.locate(latest.points[earlier])[0])
    counts = np.bincount(places)
    worst, count, sectors = int(counts.argmax()), int(counts.max()), len(circuit.sectors)
    fair_share = max(np.diff(circuit.gates)[worst] / circuit.track.length, 1 / sectors)
    if 3 * count < len(rows) or sectors * bdtrc(count - 1, len(rows), fair_share) > 5 * CHANCE:
        return None
    sector = circuit.sectors[worst]
    cause, crashed = commonest_cause(latest, rows[places == worst], circuit, objects)
    blame = f", where the car crashes into {cause}" if 2 * crashed > count else ""
    return Finding(
        "worst_bend",
        f"{_share(count, len(rows))} incidents on {circuit.name} are at {sector.name}{blame}.",
        f"Of {len(rows):,} in the latest {len(latest.episodes):,} episodes, {count:,} were in or just after "
        f"{sector}." + f" Crashes into {cause} make up {crashed:,} of them." * bool(crashed),
    )


def crashes(latest: Driving, circuit: Circuit, objects: ObjectOptions) -> Finding | None:
    cause, count = commonest_cause(latest, rows := latest.incidents, circuit, objects)
    if count < FEWEST or 3 * count < len(rows):
        return None
    return Finding(
        "crashes",
        f"{_share(count, len(rows))} incidents on {circuit.name} are crashes into {cause}.",
        f"They are {count:,} of the {len(rows):,} in the latest {len(latest.episodes):,} episodes.",
    )


def slow_laps_pay(training: Driving) -> Finding | None:
    laps = training.episodes[training.episodes["lap"]]
    if len(laps) < FEWEST:
        return None
    ordered, third = laps[np.argsort(laps["seconds"], kind="stable")], len(laps) // 3
    fast, slow = ordered[:third], ordered[-third:]
    (fast_time, slow_time), (fast_pay, slow_pay) = (
        (np.median(fast[name]), np.median(slow[name])) for name in ("seconds", "reward")
    )
    # Further steps earn nothing from a reward for progress, and full pay from one for staying on the road.
    longer = slow_time / fast_time - 1
    if longer < 0.02 or slow_pay - fast_pay <= 0.5 * longer * abs(fast_pay):
        return None
    if not _rises_with(laps["seconds"], laps["reward"]):
        return None
    return Finding(
        "slow_laps_pay",
        "The reward pays slow laps more than fast ones.",
        f"The slowest third of {len(laps):,} laps took {slow_time:.2f} s and earned {_number(slow_pay)}. The "
        f"fastest third took {fast_time:.2f} s and earned {_number(fast_pay)}. "
        "A reward for progress, and not for each step, avoids this.",
    )


def failing_pays(training: Driving) -> Finding | None:
    laps, failed = (training.episodes["reward"][training.episodes[kind]] for kind in ("lap", "failed"))
    if min(len(laps), len(failed)) < FEWEST or np.median(failed) <= np.median(laps):
        return None
    if not _rises_with(np.repeat([0, 1], [len(laps), len(failed)]), np.append(laps, failed)):
        return None
    return Finding(
        "failing_pays",
        "The reward pays an incident more than a lap.",
        f"A typical episode with an incident earned {_number(np.median(failed))}, and a lap "
        f"{_number(np.median(laps))}. Where steps cost more than they earn, the car gains by ending early.",
    )


def got_worse(training: Driving) -> Finding | None:
    """The best stretch is picked from many, so the test is stricter by their number."""
    laps, size = training.episodes["lap"], _STRETCH
    if len(laps) < 2 * size:
        return None
    best, last = np.convolve(laps[:-size], np.ones(size), "valid").max(), laps[-size:].sum()
    if best - last < 0.3 * size:
        return None
    pooled = (best + last) / (2 * size)
    if _beyond((best - last) / math.sqrt(2 * size * pooled * (1 - pooled))) > CHANCE / len(laps):
        return None
    return Finding(
        "got_worse",
        "The car finished more of its laps earlier in training.",
        f"It finished {best:.0f} of its best {size} episodes in a row, and {last} of the last {size}. "
        "Race the best checkpoint, and not the last.",
    )


def unused_actions(use: ActionUse) -> Finding | None:
    steps = len(use.controls)
    if use.counts is None or not isinstance(use.space, DiscreteActions) or not use.declared:
        return None
    rare = np.flatnonzero(use.counts < _RARE * steps / use.space.size)
    if not len(rare) or steps < _STEPS_PER_ACTION * use.space.size:
        return None
    names = ["{:g}° at {:.3g} m/s".format(*use.space.choices[action]) for action in rare]
    times = int(use.counts[rare].sum())
    return Finding(
        "unused_actions",
        f"{len(rare)} of {use.space.size} actions {'is' if len(rare) == 1 else 'are'} "
        f"{'almost ' * bool(times)}never used.",
        f"{listed(names)}: chosen in {times or 'none'} of the latest {steps:,} steps.",
    )


def unused_speeds(use: ActionUse) -> Finding | None:
    if use.counts is not None or not use.declared or len(use.controls) < 10 * _STEPS_PER_ACTION:
        return None
    (low, high), reached = use.limits[:, 1], np.percentile(use.controls[:, 1], 99)
    if reached > low + 0.75 * (high - low):
        return None
    return Finding(
        "unused_speeds",
        "The top of the speed range is almost never used.",
        f"The car may ask for {high:g} m/s, and 99% of the latest steps ask for {reached:.2f} m/s or less.",
    )


def flat_out(latest: Driving, use: ActionUse) -> Finding | None:
    top, laps = use.limits[1, 1], latest.episodes["lap"]
    share = np.mean(use.controls[:, 1] >= 0.98 * top)
    if not use.declared or top >= MAX_SPEED or laps.sum() < FEWEST or laps.mean() < 0.8 or share < 0.8:
        return None
    return Finding(
        "flat_out",
        "The car is at its top speed nearly all the time.",
        f"It asks for {top:g} m/s in {share:.0%} of its steps, and still finishes "
        f"{laps.mean():.0%} of its laps. `racecar tracks line TRACK` suggests faster actions.",
    )


def costly_bend(comparison: Comparison, circuit: Circuit) -> Finding | None:
    losses, worst = comparison.losses, int(comparison.losses.argmax())
    total, fair_share = losses.clip(0).sum(), np.diff(circuit.gates)[worst] / circuit.track.length
    if losses[worst] < max(0.15, 1.5 * fair_share * total, 0.2 * total):
        return None
    sector = circuit.sectors[worst]
    return Finding(
        "costly_bend",
        f"The fastest lap of {circuit.name} loses most at {sector.name}.",
        f"It is {losses[worst]:.2f} s slower than the minimum-time line through {sector}, and "
        f"{losses.sum():.2f} s over the whole lap.",
    )


def _share(count: int, total: int) -> str:
    return "Most" if 2 * count > total else "Many"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _rises_with(x: np.ndarray, y: np.ndarray) -> bool:
    """By Spearman's rank correlation. scipy.stats would take most of a second to import."""
    ranks = [(np.searchsorted(np.sort(v), v) + np.searchsorted(np.sort(v), v, "right")) for v in (x, y)]
    return _beyond(np.corrcoef(ranks)[0, 1] * math.sqrt(len(x) - 1)) < CHANCE


def _beyond(deviations: float) -> float:
    """The chance that a normal value lies this far above its mean."""
    return math.erfc(deviations / math.sqrt(2)) / 2
