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
from racecar_rl.console import log, short
from racecar_rl.errors import InputError
from racecar_rl.settings.paths import absolute
from racecar_rl.settings.tracks import MAX_TRACK_SEED

if TYPE_CHECKING:
    from racecar_rl.track.bundle import Bundle
    from racecar_rl.track.track import Track

MAX_COUNT = 10_000


@click.group("tracks")
def command() -> None:
    """List, draw, generate, build and download tracks, and find their racing lines."""


command.add_command(line.command)


@command.command("list")
@json_option
def list_tracks(as_json: bool) -> None:
    """List the tracks that can be asked for by name."""
    from racecar_rl.evaluation.summary import table
    from racecar_rl.track.load import known_tracks, load_track, worlds_folder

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


@command.command("build")
@click.argument("file")
@click.option(
    "--width", type=click.FloatRange(0.2, 10), metavar="METRES", help="The road's. By default, the file's."
)
@click.option(
    "--scale",
    type=click.FloatRange(1e-6, 1e6),
    default=1.0,
    metavar="NUMBER",
    help="Multiply the file's numbers by this.",
)
@click.option(
    "--out", metavar="NPY", help="The track. By default, FILE's name with _track.npy, in the current folder."
)
@json_option
def build(file: str, width: float | None, scale: float, out: str | None, as_json: bool) -> None:
    """Make a track from a centre line: x and y, then perhaps a width, or right and left widths."""
    import numpy as np

    from racecar_rl.settings.text import read_bytes
    from racecar_rl.track.centre_line import track_from
    from racecar_rl.track.load import MAX_FILE_SIZE, parse_track
    from racecar_rl.track.tables import parse_points

    source, path = absolute(file), absolute(out or f"./{Path(file).stem}_track.npy")
    if path.suffix.lower() != ".npy" or path == source:
        raise InputError(f"--out must name a .npy file other than {file}, and {path} is not one.")
    given = parse_points(read_bytes(source, MAX_FILE_SIZE), file)
    track, mended = track_from(path.stem, given, file, width, scale)
    np.save(saved := io.BytesIO(), track.rows)
    track = parse_track(saved.getvalue(), path.stem, f"The track that {file} makes")
    if not out:
        refuse_to_replace(path)
    write_file(path, saved.getvalue())
    if as_json:
        return print_json(_facts(track) | {"file": str(path), "mended": mended})
    if mended:
        more = f", and {len(mended) - 5} more places" if mended[5:] else ""
        log.warning(
            "Note: a border folded inside a tight bend, and was mended: %s%s.", ", ".join(mended[:5]), more
        )
    click.echo(f"{short(str(path))}: {_described(track)}.")


@command.command("download")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@click.option("--from", "source", metavar="FOLDER", help="A checkout or an archive of the simapp to read.")
@click.option("--route-only", is_flag=True, help="Fetch NAME.npy alone, without Gazebo's car and world.")
@click.option("--url", metavar="BASE", help="Another web folder that holds NAME.npy. Implies --route-only.")
@click.option("--out", metavar="DIR", help="The folder for NAME.npy. By default, where names are looked for.")
@json_option
def download(
    names: tuple[str, ...],
    source: str | None,
    route_only: bool,
    url: str | None,
    out: str | None,
    as_json: bool,
) -> None:
    """Fetch DeepRacer's tracks, such as reinvent_base, from aws-deepracer-community/deepracer-simapp.

    DeepRacer's own car and each track's world come too, for --simulator gazebo.
    """
    from racecar_rl.track.bundle import files_to_fetch, open_bundle, route_of
    from racecar_rl.track.download import fetch_track, file_name
    from racecar_rl.track.load import download_folder

    if source is not None and url is not None:
        raise InputError("Give either --from or --url.")
    if source is not None and "://" in source:
        raise InputError(f"--from must name a folder or an archive on this machine, and {source} is not one.")
    folder = local_folder(out) if out else download_folder()
    paths = list(dict.fromkeys(folder / file_name(name) for name in names))
    with_worlds = url is None and not route_only

    def store(path: Path, route: bytes) -> None:
        _write_new(path, route, "the download")
        if not as_json:
            click.echo(f"{path.stem}: {short(str(path))}")

    if url is not None:
        for path in paths:
            store(path, fetch_track(path.stem, url))
    else:
        routes = {path: route_of(path.stem, has_older_commits=source is None) for path in paths}
        files = files_to_fetch([path.stem for path in paths]) if with_worlds else {}
        wanted = {*files, *(route for route, _ in routes.values())}
        with open_bundle(None if source is None else absolute(source), wanted) as bundle:
            for path, (route, checksum) in routes.items():
                bundle.add_copy(path, checksum)
                store(path, bundle.read(route, checksum))
            if files:
                _store_for_gazebo(bundle, files)
    tracks = [
        {"name": path.stem, "file": str(path), "world": _world(path.stem) if with_worlds else None}
        for path in paths
    ]
    if as_json:
        print_json({"tracks": tracks})


def _store_for_gazebo(bundle: "Bundle", files: dict[str, str]) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    from racecar_rl.track.simapp import simapp_folder

    columns = "Car and worlds", BarColumn(), MofNCompleteColumn(), "files", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True)) as progress:
        for path, checksum in progress.track(files.items()):
            write_file(simapp_folder() / path, bundle.read(path, checksum))


def _world(name: str) -> str | None:
    from racecar_rl.track.simapp import world_name, world_path

    if world := world_name(name):
        return str(world_path(world))
    log.warning("Note: DeepRacer has no world for %s, so Gazebo will generate one from the track.", name)
    return None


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
