"""A comparison in words, as a table, and as a figure."""

import io
from collections.abc import Iterator
from dataclasses import asdict

import matplotlib
from matplotlib.figure import Figure

from racecar_rl.console import command_line, short
from racecar_rl.evaluation.summary import table
from racecar_rl.experiments.comparison import ComparisonResult
from racecar_rl.experiments.verdict import MEASURES, RELIABLE, Estimate
from racecar_rl.report import curves
from racecar_rl.report.figures import line_style
from racecar_rl.settings.csv_file import csv_file
from racecar_rl.store.access import flush_uploads, open_store

TABLE, CURVES, FIGURE = "results.csv", "curves.csv", "curves.svg"
_CLAIMS = {
    "finished": "finishes more laps",
    "lap_seconds": "laps faster",
    "steps_to_reliable": "is reliable sooner",
}
_DASHES = {"solid": "-", "dash": "--", "dot": ":"}


def describe_comparison(result: ComparisonResult) -> str:
    titles = "Variant", "Seeds", "Laps finished (%)", "Mean lap (s)", f"Steps to {RELIABLE:.0f} % of laps"
    rows = [
        (
            each.name,
            seeds,
            *(
                _cell(getattr(each, key), seeds, form)
                for key, form in zip(MEASURES, (".1f", ".2f", ",.0f"), strict=True)
            ),
        )
        for each in result.variants
        for seeds in [len(each.runs)]
    ]
    method = (
        f"Each model drove the same {result.trials} trials. In brackets are 95 % intervals over the seeds."
    )
    first_errors = {each.variant: each.error for each in sorted(result.failures, key=lambda each: -each.seed)}
    failures = [f"{name} failed: {error}" for name, error in first_errors.items()]
    out = short(result.out)
    files = f"Table:   {out}/{TABLE}\nCurves:  {out}/{FIGURE}\nSee all: {command_line('report', out)}"
    parts = [f"{table(titles, rows, left=0)}\n{method}", "\n".join(_verdicts(result)), files] if rows else []
    return "\n\n".join(filter(None, [*parts, *failures]))


def store_comparison(result: ComparisonResult) -> None:
    if not result.variants:
        return
    store, leader = open_store(result.out), result.variants[0].name
    rows = [
        {"variant": each.name, "seeds": len(each.runs)}
        | {f"{key}_{part}": x for key in MEASURES for part, x in asdict(getattr(each, key)).items()}
        | {"against_the_first": _verdict(result, leader, each.name) if each.name != leader else ""}
        for each in result.variants
    ]
    store.put(TABLE, csv_file(list(rows[0]), rows))
    points, picture = _curves(result)
    store.put(CURVES, csv_file(("variant", "measure", "steps", "mean", "lowest", "highest"), points))
    store.put(FIGURE, picture)
    flush_uploads()


def _cell(estimate: Estimate, seeds: int, form: str) -> str:
    if estimate.mean is None:
        return "none"
    between = "" if estimate.low is None else f" ({estimate.low:{form}} to {estimate.high:{form}})"
    return f"{estimate.mean:{form}}{between}" + f", {estimate.seeds} of {seeds} seeds" * (
        estimate.seeds < seeds
    )


def _verdicts(result: ComparisonResult) -> Iterator[str]:
    """Of every pair among a few variants, and otherwise of the first against each other one."""
    names = [each.name for each in result.variants]
    for place, first in enumerate(names if len(names) <= 4 else names[:1], 1):
        yield from (_verdict(result, first, second) for second in names[place:])


def _verdict(result: ComparisonResult, first: str, second: str) -> str:
    if any(len(each.runs) < 2 for each in result.variants if each.name in (first, second)):
        return f"One seed cannot tell {first} from {second}."
    sentences = []
    for better, worse in ((first, second), (second, first)):
        claims = [
            _CLAIMS[x.measure]
            for x in result.differences
            if x.is_real and (x.better, x.worse) == (better, worse)
        ]
        sentences += [f"Against {worse}, {better} {' and '.join(claims)}."] if claims else []
    return " ".join(sentences) or f"The differences between {first} and {second} are within the noise."


def _curves(result: ComparisonResult) -> tuple[list[dict[str, object]], bytes]:
    figure, points = Figure((9, 3.8), layout="constrained"), list[dict[str, object]]()
    tested = {
        each.name: [curves.tested_curves(open_store(x.run)) for x in each.runs] for each in result.variants
    }
    for axes, key in zip(figure.subplots(1, 2, sharex=True), ("finished", "test_lap"), strict=True):
        for number, (name, runs) in enumerate(tested.items()):
            if seeds := [run[key] for run in runs if key in run]:
                band, style = curves.band_of(seeds, "steps"), line_style(number)
                axes.fill_between(
                    band.x, band.lowest, band.highest, color=style["color"], alpha=0.2, linewidth=0
                )
                axes.plot(band.x, band.mean, _DASHES[style["dash"]], color=style["color"], label=name)
                for x, *values in zip(*(each.round(3).tolist() for each in band), strict=True):
                    points.append({"variant": name, "measure": key, "steps": round(x)})
                    points[-1] |= zip(("mean", "lowest", "highest"), values, strict=True)
        title, unit, _ = curves.MEASURES[key]
        axes.set(xscale="log", xlabel="Steps driven in training", ylabel=f"{title} ({unit})")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    with matplotlib.rc_context({"text.parse_math": False}):
        columns = max(110 // (max(map(len, tested)) + 8), 1)
        figure.legend(
            *figure.axes[0].get_legend_handles_labels(),
            loc="outside upper center",
            ncols=columns,
            frameon=False,
        )
    figure.savefig(picture := io.BytesIO(), format="svg", metadata={"Date": None})
    return points, picture.getvalue()
