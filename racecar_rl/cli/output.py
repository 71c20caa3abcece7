"""What commands print. Results go to stdout, and everything else to stderr."""

import io
import json
from pathlib import Path
from typing import Any

import click

from racecar_rl.errors import InputError, RacecarError

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(result, indent=2, default=str))


def write_file(path: Path, data: bytes) -> None:
    """The file is whole or absent."""
    from racecar_rl.store.local import LocalStore

    try:
        LocalStore(path.parent).put(path.name, data)
    except RacecarError as error:
        raise InputError(str(error)) from error


def write_png(path: Path, picture: Any) -> None:
    from PIL import Image

    Image.fromarray(picture).save(file := io.BytesIO(), "PNG")
    write_file(path, file.getvalue())
