"""racecar tracks: list, draw, generate and download tracks."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from racecar_rl.cli import line
from racecar_rl.cli.output import (
    json_option,
    local_folder,
    print_json,
    refuse_to_replace,
    write_file,
    write_png,
)
from racecar_rl.errors import InputError
from racecar_rl.settings.paths import absolute
from racecar_rl.settings.tracks import MAX_TRACK_SEED
from racecar_rl.workers.console import log, short

if TYPE_CHECKING:
    from racecar_rl.track.track import Track

MAX_COUNT = 10_000


@click.group("tracks")
def command() -> None:
    """List, draw, generate and download tracks, and find their racing lines."""


command.add_command(line.command)


@command.command("list")
@json_option
def list_tracks(as_json: bool) -> None:
    """List the tracks that can be asked for by name."""
    from racecar_rl.track.load import known_tracks, load_track, worlds_folder
    from racecar_rl.workers.summary import table

    tracks: list[dict[str, Any]] = []
    failures = {}
    for path in known_tracks().values():
        try:
            facts = _facts(load_track(str(path)))
        except InputError as error:
            failures[str(path)] = str(error)
        else:
            tracks.append(facts | {"file": str(path), "built_in": path.parent == worlds_folder()})
    if as_json:
        print_json({"tracks": tracks, "failures": failures})
        return
    rows = [
        (t["name"], f"{t['length_m']:.2f}", f"{t['width_m']:.2f}", t["waypoints"], t["sense"], folder)
        for t in tracks
        for folder in ["built in" if t["built_in"] else short(str(Path(t["file"]).parent))]
    ]
    click.echo(table(("Track", "Length (m)", "Width (m)", "Waypoints", "Sense", "From"), rows, left=0))
    for reason in failures.values():
        log.warning("Not listed: %s", reason)


@command.command("show")
@click.argument("name", metavar="TRACK")
@click.option("--out", metavar="PNG", help="The picture. By default, TRACK.png, which is never replaced.")
@click.option("--reverse", is_flag=True, help="Number the waypoints as when driving against their order.")
@click.option(
    "--waypoints",
    type=click.Choice(["file", "unique"], case_sensitive=False),
    default="file",
    help="Number the waypoints as the track file does (the default), or without its repeated rows.",
)
@json_option
def show(name: str, out: str | None, reverse: bool, waypoints: str, as_json: bool) -> None:
    """Draw a track from above, with its waypoints' numbers."""
    from racecar_rl.track.load import load_track

    track = load_track(name)
    track = track.without_repeats() if waypoints == "unique" else track
    track = track.reversed() if reverse else track
    path = absolute(out or f"./{track.name}.png")
    if path.suffix.lower() != ".png" or os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"--out must name a .png file, and {path} is not one.")
    if not out:
        refuse_to_replace(path)

    from racecar_rl.video.track_picture import track_picture

    write_png(path, track_picture(track))
    if as_json:
        print_json(_facts(track) | {"picture": str(path)})
        return
    click.echo(f"{track.name}: {_described(track)}.\nPicture: {short(str(path))}")


@command.command("generate")
@click.option(
    "--seed", type=click.IntRange(0, MAX_TRACK_SEED), default=0, help="The first seed. By default, 0."
)
@click.option("--count", type=click.IntRange(1, MAX_COUNT), default=1, help="How many tracks. By default, 1.")
@click.option("--out", metavar="DIR", default=".", help="The folder. By default, the current one.")
@json_option
def generate(seed: int, count: int, out: str, as_json: bool) -> None:
    """Write the track of each seed, random:SEED, as random_SEED.npy."""
    import numpy as np

    from racecar_rl.track.generate import generate_track

    if seed + count - 1 > MAX_TRACK_SEED:
        raise InputError(f"--seed {seed} with --count {count} goes past the last seed, {MAX_TRACK_SEED}.")
    folder, tracks = local_folder(out), []
    for each in range(seed, seed + count):
        track = generate_track(each)
        np.save(file := io.BytesIO(), track.rows)
        _write_new(path := folder / f"{track.name}.npy", file.getvalue(), "the track of that seed")
        tracks.append(_facts(track) | {"seed": each, "file": str(path)})
        if not as_json:
            click.echo(f"{short(str(path))}: {_described(track)}.")
    if as_json:
        print_json({"tracks": tracks})


@command.command("download")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@click.option("--url", metavar="BASE", help="Where NAME.npy is. By default, the community's repository.")
@click.option("--out", metavar="DIR", help="The folder. By default, one where tracks are found by name.")
@json_option
def download(names: tuple[str, ...], url: str | None, out: str | None, as_json: bool) -> None:
    """Fetch DeepRacer's tracks, such as reinvent_base, from aws-deepracer-community/deepracer-simapp."""
    from racecar_rl.track.download import COMMUNITY_URL, fetch_track, file_name
    from racecar_rl.track.load import download_folder

    folder = local_folder(out) if out else download_folder()
    paths = list(dict.fromkeys(folder / file_name(name) for name in names))
    for path in paths:
        _write_new(path, fetch_track(path.stem, COMMUNITY_URL if url is None else url), "the download")
        if not as_json:
            click.echo(f"{path.stem}: {short(str(path))}")
    if as_json:
        print_json({"tracks": [{"name": path.stem, "file": str(path)} for path in paths]})


def _facts(track: "Track") -> dict[str, Any]:
    return {
        "name": track.name,
        "length_m": track.length,
        "width_m": track.width,
        "waypoints": len(track.rows),
        "sense": track.sense,
    }


def _described(track: "Track") -> str:
    return f"{track.length:.2f} m long, {track.width:.2f} m wide, {len(track.rows)} waypoints, {track.sense}"


def _write_new(path: Path, data: bytes, source: str) -> None:
    """A file that is there already must be the same."""
    from racecar_rl.settings.text import read_bytes
    from racecar_rl.track.load import MAX_FILE_SIZE

    if not os.path.lexists(path):
        write_file(path, data)
    elif read_bytes(path, MAX_FILE_SIZE) != data:
        raise InputError(f"{path} exists, and differs from {source}. Remove it, or give another --out.")
