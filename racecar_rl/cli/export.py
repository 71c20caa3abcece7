"""racecar export"""

import click

from racecar_rl.cli.options import GroupedCommand, with_options
from racecar_rl.cli.output import json_option, print_json
from racecar_rl.errors import InputError
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.resolve import resolve_evaluation
from racecar_rl.settings.storage import S3Options


@click.command("export", cls=GroupedCommand)
@click.argument("model", required=False)
@click.option("--out", required=True, metavar="FILE", help="NAME.tar.gz for the car, or NAME.onnx.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@with_options(EvaluationSettings, only=["checkpoint", *S3Options.model_fields])
@json_option
def command(model: str | None, out: str, overwrite: bool, flags: dict[str, object], as_json: bool) -> None:
    """Write a model for the physical car, or as one ONNX file.

    MODEL is as for `racecar evaluate`, and by default the newest run under ./runs. The file is checked
    against the model before it is written.
    """
    from racecar_rl.store.access import flush_uploads, open_beside, use_storage
    from racecar_rl.store.export import as_onnx, for_the_car
    from racecar_rl.store.lookup import find_model, run_folder
    from racecar_rl.workers.console import short

    if not out.endswith((".tar.gz", ".onnx")):
        raise InputError(f"--out cannot be {out}: it must end in .tar.gz, for the car, or in .onnx.")
    settings = resolve_evaluation(flags).settings
    use_storage(settings)
    store, name = open_beside(out)
    if store.get(name) is not None and not overwrite:
        raise InputError(f"{out} exists. Add --overwrite, or choose another --out.")
    found = find_model(model or run_folder(None), settings.checkpoint)
    chosen, write = found.checkpoint.model, for_the_car
    if out.endswith(".onnx"):  # its manifest says the direction, which a DeepRacer folder keeps elsewhere
        manifest = chosen.manifest.model_copy(update={"reverse": found.reverse()})
        chosen, write = chosen._replace(manifest=manifest), as_onnx
    data, difference = write(chosen, found.source)
    store.put(name, data)
    flush_uploads()
    if as_json:
        origin = {"model": found.source, "checkpoint": found.checkpoint_name}
        print_json(origin | {"out": out, "bytes": len(data), "difference": difference})
    else:
        click.echo(
            f"Wrote {out} ({len(data) / 1e6:.1f} MB) from {short(found.source)}, checkpoint "
            f"{found.checkpoint_name}. Its outputs are within {difference:.1g} of that checkpoint's."
        )
