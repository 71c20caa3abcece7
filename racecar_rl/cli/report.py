"""racecar report"""

import click

from racecar_rl.cli.options import GroupedCommand, with_options
from racecar_rl.cli.output import json_option, print_json
from racecar_rl.errors import InputError
from racecar_rl.heartbeat import busy
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.resolve import resolve_evaluation
from racecar_rl.settings.storage import S3Options


@click.command("report", cls=GroupedCommand)
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option("--out", default="report.html", metavar="FILE", help="The page.  [default: report.html]")
@click.option("--overwrite", is_flag=True, help="Replace that file even if it is not a report.")
@click.option(
    "--track",
    "tracks",
    multiple=True,
    metavar="TRACK",
    help="The track that was driven, or the one to show of several. By default, it is found from the run.",
)
@with_options(EvaluationSettings, only=[*S3Options.model_fields])
@json_option
def command(
    runs: tuple[str, ...],
    out: str,
    overwrite: bool,
    tracks: tuple[str, ...],
    flags: dict[str, object],
    as_json: bool,
) -> None:
    """Write one HTML page on what runs learned, and where they lose time.

    A RUN is a folder or s3:// address, of ours or of DeepRacer's. By default, it is the newest under ./runs.
    """
    from racecar_rl.report.page.document import is_report, render
    from racecar_rl.report.page.runs import open_runs
    from racecar_rl.report.page.study import study_run
    from racecar_rl.store.access import flush_uploads, open_beside, use_storage
    from racecar_rl.track.load import load_track

    if not out.lower().endswith((".html", ".htm")):
        raise InputError(f"--out cannot be {out}: it must end in .html.")
    use_storage(resolve_evaluation(flags).settings)
    store, name = open_beside(out)
    if not overwrite and (old := store.get(name)) is not None and not is_report(old):
        raise InputError(f"{out} exists, and is not a report. Add --overwrite, or choose another --out.")
    asked = [*map(load_track, tracks)]
    sources, left_out = open_runs(runs)
    for reason in left_out:
        click.echo(f"Note: {reason} It is left out.", err=True)
    with busy("Studying the runs"):
        studies = [study_run(run, source, asked) for run, source in sources.items()]
        store.put(name, page := render(studies))
    flush_uploads()

    summaries = [study.summary() for study in studies]
    if as_json:
        print_json({"out": out, "bytes": len(page), "runs": summaries, "left_out": left_out})
        return
    for summary in summaries:
        for message in summary["messages"]:
            click.echo(f"Note: {summary['name']}: {message}", err=True)
        for finding in summary["findings"]:
            click.echo(f"{summary['name']}: {finding['headline']}")
    click.echo(f"Wrote {out} ({len(page) / 1e6:.1f} MB).")
