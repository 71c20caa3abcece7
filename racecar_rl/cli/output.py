"""What commands print. Results go to stdout, and everything else to stderr."""

import json
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(result, indent=2, default=str))
