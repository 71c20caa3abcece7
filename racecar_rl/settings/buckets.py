"""From DeepRacer's buckets, prefixes and keys to s3:// addresses."""

from collections.abc import Sequence
from pathlib import Path

from racecar_rl.errors import InputError
from racecar_rl.settings import params_keys as keys
from racecar_rl.settings.document import Document, Given, Layer
from racecar_rl.settings.minio import (
    CONTAINERS_MINIO,
    activated_minio,
    find_system_env,
    installation_options,
    read_system_env,
)
from racecar_rl.settings.option import describe, options_of
from racecar_rl.settings.params_file import ParamsFile
from racecar_rl.settings.storage import S3, S3Options, StorageOptions
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import spell

_NAMES = tuple[str, ...]


def address(bucket: str, key: str) -> str:
    return key if key.startswith(S3) else f"{S3}{bucket.removeprefix(S3).strip('/')}/{key.strip('/')}"


def read_storage(file: ParamsFile, flags: Layer, notes: list[str]) -> Layer:
    """A file's server counts once a flag has asked for S3, and its buckets only under `--storage s3`."""
    if not (_is_on(flags) or any(S3 in spell(value) for value, _ in flags.values())):
        return {}
    layer = _server(file, flags, notes)
    if not _is_on(flags):
        layer.pop("s3_bucket", None)
    if _is_on(flags) and not any(flags[x].value for x in ("leaderboard", "tournament") if x in flags):
        for field, (bucket, key) in keys.COPIES.items():
            if (buckets := file.first([bucket], _NAMES)) and (names := file.first([key], _NAMES)):
                pairs = zip(_for_each(buckets, names.value), names.value, strict=True)
                layer[field] = Given(tuple(address(*pair) for pair in pairs), names.origin)
    return layer


def with_addresses(given: Layer, training: bool) -> Layer:
    """Under `--storage s3`, a run's name is a prefix in the bucket."""
    if not _is_on(given):
        return given

    def located(names: Sequence[str]) -> tuple[str, ...]:
        if all(name.startswith(S3) or Path(name).is_absolute() for name in names):
            return tuple(names)
        if "s3_bucket" not in given:
            raise InputError(f"--storage s3 needs a bucket for {spell(tuple(names))}. Give --s3-bucket.")
        pairs = zip(_for_each(given["s3_bucket"], names), names, strict=True)
        return tuple(name if Path(name).is_absolute() else address(bucket, name) for bucket, name in pairs)

    named = {field: each for field, each in given.items() if each.value}
    if not (run := named.get("out", named.get("name")) if training else named.get("models")):
        wanted = "--name, or --out s3://BUCKET/PREFIX" if training else "a model"
        raise InputError(f"--storage s3 needs to know which run is meant. Give {wanted}.")
    if not training:
        return given | {"models": Given(located(run.value), run.origin)}
    runs = {"out": run, "parent": named.get("parent")}
    return given | {field: Given(located([r.value])[0], r.origin) for field, r in runs.items() if r}


def files_in_bucket(settings: TrainingSettings) -> dict[str, str]:
    """The addresses of the reward, metadata and hyperparameters that the params file names, by option."""
    if not (settings.storage == "s3" and settings.params and settings.s3_bucket):
        return {}
    file = ParamsFile(settings.params)
    named = {field: file.first(names, str) for field, names in keys.NAMED_FILES.items()}
    return {field: address(settings.s3_bucket[0], key.value) for field, key in named.items() if key}


def storage_flags(settings: S3Options) -> dict[str, str]:
    """What another process of the job needs, to reach the same places."""
    values = {field: spell(getattr(settings, field, None)) for field in StorageOptions.model_fields}
    return {field: text for field, text in values.items() if text}


def _server(file: ParamsFile, flags: Layer, notes: list[str]) -> Layer:
    """The storage options of the file, over those of the DeepRacer-for-Cloud installation that it is in."""
    documents: list[Document] = [file] if file.is_env else []
    if system_env := find_system_env(file.folder):
        documents.append(read_system_env(system_env))
    installed = installation_options(documents)
    own = {
        option.field: given
        for option in describe(StorageOptions)
        if (given := file.first(file.keys_of(option), option.kind))
    }
    if _endpoint(own) == CONTAINERS_MINIO and (_endpoint(installed) or activated_minio()[0]):
        del own["s3_endpoint_url"]
    layer = installed | own

    def ignore(field: str, reason: str) -> None:
        if (given := layer.pop(field, None)) and field not in flags:
            flag = options_of(S3Options)[field].flag
            notes.append(f"{given.origin} is ignored, since {reason}. Give {flag}.")

    if _endpoint(installed) not in (None, _endpoint(layer | flags)):
        ignore("aws_profile", f"it is for the server at {_endpoint(installed)}")
    if any(map(_is_model, (file.folder, *file.folder.parents[:1]))):
        for field in ("s3_endpoint_url", "aws_profile"):
            ignore(field, "the file is part of a run")
    return layer


def _endpoint(layer: Layer) -> str | None:
    return layer["s3_endpoint_url"].value if "s3_endpoint_url" in layer else None


def _is_on(layer: Layer) -> bool:
    return "storage" in layer and layer["storage"].value == "s3"


def _is_model(folder: Path) -> bool:
    return (folder / "model").is_dir()


def _for_each(buckets: Given, names: Sequence[str]) -> Sequence[str]:
    if len(buckets.value) not in (1, len(names)):
        raise InputError(
            f"There are {len(buckets.value)} buckets ({buckets.origin}) for {spell(tuple(names))}. "
            "Give one, or one for each."
        )
    return buckets.value * (len(names) // len(buckets.value))
