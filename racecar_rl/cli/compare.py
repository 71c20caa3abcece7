"""racecar compare"""

from dataclasses import asdict
from typing import Any

import click

from racecar_rl.cli.options import GroupedCommand, with_options
from racecar_rl.cli.output import json_option, print_json
from racecar_rl.errors import InputError
from racecar_rl.heartbeat import busy
from racecar_rl.settings.storage import S3Options, StorageOptions
from racecar_rl.settings.training import MAX_SEED, TrainingSettings

SEEDS, TRIALS = 5, 100
NOT_FOR_MANY_RUNS = {"out", "resume", "overwrite", "name", "ray", "device", "seed"}
NOT_FOR_MANY_RUNS |= {*StorageOptions.model_fields} - {*S3Options.model_fields}


@click.command("compare", cls=GroupedCommand)
@click.option(
    "--seeds", type=click.IntRange(1, 1000), metavar="N", help=f"Runs of each variant.  [default: {SEEDS}]"
)
@click.option(
    "--seed", type=click.IntRange(0, MAX_SEED - 1000), metavar="N", help="The first of them.  [default: 0]"
)
@click.option(
    "--trials",
    type=click.IntRange(1, 4096),
    metavar="N",
    help=f"Test laps for each model.  [default: {TRIALS}]",
)
@click.option(
    "--out", metavar="DIR", help="The folder or s3:// address for all the runs. By default, runs/<time>."
)
@click.option("--resume", is_flag=True, help="Go on in that folder, and keep the runs that are done.")
@click.option(
    "--jobs", type=click.IntRange(1, 1024), metavar="N", help="Runs at a time. By default, one for each core."
)
@click.option(
    "--ray", metavar="ADDRESS", help="Put the runs on that Ray cluster, or on a new one with 'local'."
)
@with_options(TrainingSettings, skip=NOT_FOR_MANY_RUNS, repeated=True)
@json_option
def command(
    flags: dict[str, tuple[Any, ...]],
    seeds: int | None,
    seed: int | None,
    trials: int | None,
    out: str | None,
    resume: bool,
    jobs: int | None,
    ray: str | None,
    as_json: bool,
) -> int:
    """Train variants over several seeds, and say which differences are more than noise.

    Give any option of `racecar train` more than once, and every combination is a variant.
    The items of one list, such as the tracks of one run, are joined by commas.
    """
    with busy("Comparing"):
        from racecar_rl.experiments.comparison import Comparison, Design, product_of
        from racecar_rl.experiments.summary import describe_comparison, store_comparison
        from racecar_rl.settings.paths import absolute
        from racecar_rl.settings.resolve import resolve_flags
        from racecar_rl.store.access import use_storage
        from racecar_rl.store.lookup import new_run_folder
        from racecar_rl.training.plan import plan_training

        if resume and not out:
            raise InputError("--resume needs the comparison's folder as --out.")
        storage = {name: flags.pop(name)[-1] for name in S3Options.model_fields if name in flags}
        variants = product_of(flags)
        use_storage(resolve_flags(storage, S3Options))
        if not out:
            for each in variants.values():  # so that a mistake leaves no folder behind
                plan_training(each | storage)
            out = new_run_folder()
        comparison = Comparison(out if "://" in out else str(absolute(out)), resume, storage)
        earlier = comparison.earlier or Design(variants, list(range(SEEDS)), TRIALS)
        first = earlier.seeds[0] if seed is None else seed
        chosen = list(range(first, first + (seeds or len(earlier.seeds))))
        design = Design(variants if flags else earlier.variants, chosen, trials or earlier.trials)
        store_comparison(result := comparison.run(design, jobs, ray))
    if as_json:
        print_json(asdict(result))
    else:
        click.echo(describe_comparison(result))
    return int(bool(result.failures))
