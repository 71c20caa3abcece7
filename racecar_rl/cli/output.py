"""What commands print and write. Results go to stdout, and everything else to stderr."""

import io
import json
import os
from pathlib import Path
from typing import Any

import click

from racecar_rl.console import short
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.settings.paths import absolute
from racecar_rl.store.local import LocalStore

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(result, indent=2, default=str))


def local_folder(out: str) -> Path:
    if "://" in out or out.lower().endswith(".npy"):
        raise InputError(f"--out must name a folder on this machine, and {out} is not one.")
    return absolute(out)


def refuse_to_replace(*paths: Path) -> None:
    """For files whose names the user did not choose."""
    for path in filter(os.path.lexists, paths):
        raise InputError(f"{short(str(path))} exists. To replace it, or to write elsewhere, give --out.")


def write_file(path: Path, data: bytes) -> None:
    """The file is whole or absent."""
    try:
        LocalStore(path.parent).put(path.name, data)
    except RacecarError as error:
        raise InputError(str(error)) from error


def write_png(path: Path, picture: Any) -> None:
    from PIL import Image

    Image.fromarray(picture).save(file := io.BytesIO(), "PNG")
    write_file(path, file.getvalue())
