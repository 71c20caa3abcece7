"""Results in words and tables. Plain text, so that they read the same under `ros2 launch`."""

import io
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from racecar_rl.console import command_line, short
from racecar_rl.evaluation.results import RATING_COLUMNS, CarResult, LapSummary, RaceResult, TrainingResult

LAPS_LISTED = 20


def describe_training(result: TrainingResult) -> str:
    run = short(result.run)
    race = [] if result.race_type == "TIME_TRIAL" else ["--race-type", result.race_type]
    return "\n".join(
        [
            f"Trained for {result.seconds:.1f} s and {result.steps:,} steps.",
            f"Result:  {_sentence(result.evaluation)}",
            f"Model:   {run} (best checkpoint {result.checkpoint})",
            *([f"Video:   {short(result.video)}"] if result.video else []),
            f"Race it: {command_line('evaluate', run, *race, '--video')}",
        ]
    )


def describe_race(result: RaceResult) -> str:
    parts = [f"{result.race_type} on {result.conditions}"]
    if result.leaderboard is None:
        parts += map(_car, result.cars)
    if rated := [(car.position, car.name, *car.rating.cells) for car in result.cars if car.rating]:
        parts.append(table(("Position", "Car", *RATING_COLUMNS), rated))
    elif result.leaderboard is not None or len(result.cars) > 1:
        rows = [
            (car.position, car.name, f"{s.completed}/{s.trials}", *map(_time, times))
            for car in result.standings
            for s in [car.summary]
            for times in [(s.total_seconds, s.penalty_seconds, s.best_lap_seconds)]
        ]
        parts.append(table(("Position", "Car", "Laps", "Total (s)", "Penalties (s)", "Best lap (s)"), rows))
    parts += [f"Could not race {short(model)}: {reason}" for model, reason in (result.failures or {}).items()]
    if result.leaderboard:
        parts.append(f"Leaderboard: {short(result.leaderboard)}")
    return "\n\n".join(parts)


def _car(car: CarResult) -> str:
    rows = [
        (lap.trial, lap.status, f"{lap.progress:.0f} %", *map(_time, times), *counts)
        for lap in car.laps[:LAPS_LISTED]
        for times in [(lap.seconds - lap.penalty_seconds, lap.penalty_seconds, lap.seconds)]
        for counts in [(lap.crashes, lap.off_track, lap.resets)]
    ]
    titles = (
        "Lap",
        "Status",
        "Progress",
        "Driving (s)",
        "Penalties (s)",
        "Time (s)",
        "Crashes",
        "Off track",
        "Resets",
    )
    lines = [f"{car.name}: {short(car.model)}, checkpoint {car.checkpoint}", table(titles, rows)]
    if len(car.laps) > LAPS_LISTED:
        lines.append(f"... and {len(car.laps) - LAPS_LISTED:,} more.")
    lines.append(f"Result:  {_sentence(car.summary)}")
    if car.trace:
        lines.append(f"Trace:   {short(car.trace)}")
    return "\n".join(lines + [f"Video:   {short(video)}" for video in car.videos[:1]])


def _sentence(summary: LapSummary) -> str:
    laps = f"{summary.completed} of {summary.trials} laps completed"
    if not summary.completed:
        return f"{laps}; mean progress {summary.mean_progress:.0f} %."
    clean = f", {summary.clean} without an incident" if summary.clean < summary.completed else ""
    best, median = _time(summary.best_lap_seconds), _time(summary.median_lap_seconds)
    return f"{laps}{clean}; best {best} s, median {median} s."


def _time(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds:.3f}"


def table(titles: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """Column `left` holds words; the others hold numbers."""
    columns = (Column(title, justify="left" if i == left else "right") for i, title in enumerate(titles))
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        grid.add_row(*(Text(str(cell)) for cell in row))
    text = io.StringIO()
    Console(file=text, width=200, color_system=None).print(grid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
