"""Which S3 server a DeepRacer-for-Cloud installation uses: usually a MinIO of its own, and not Amazon."""

import os
from pathlib import Path
from typing import Literal

from racecar_rl.errors import InputError
from racecar_rl.settings.document import Document, Given, Layer
from racecar_rl.settings.formats import parse_env
from racecar_rl.settings.option import describe
from racecar_rl.settings.storage import Endpoint, StorageOptions
from racecar_rl.settings.text import is_file, read_text

LOCAL_MINIO = "http://localhost:9000"
CONTAINERS_MINIO = "http://minio:9000"
"""The same server in the YAML files that it writes. Only its containers know that name."""

_Cloud = Literal["local", "azure", "remote", "aws", "gcp"]


def find_system_env(folder: Path) -> Path | None:
    """For a params file in the installation's own folder, in its experiments/NAME or in its tmp."""
    folders = [folder]
    if folder.parent.name == "experiments":
        folders.append(folder.parent.parent)
    if folder.name == "tmp":
        folders.append(folder.parent)
    return next(filter(is_file, (each / "system.env" for each in folders)), None)


def read_system_env(path: Path) -> Document:
    return Document(parse_env(read_text(path), str(path)), str(path))


def installation_options(documents: list[Document]) -> Layer:
    """Its bucket, region, server and profile. Of the documents that set a variable, the first counts."""

    def first(keys: tuple[str, ...], kind: object) -> Given | None:
        return next((each.given(key, kind) for each in documents for key in keys if key in each.data), None)

    layer = {
        option.field: given
        for option in describe(StorageOptions)
        if (given := first(option.aliases.env, option.kind))
    }
    if "s3_endpoint_url" in layer or not (cloud := first(("DR_CLOUD",), _Cloud)):
        return layer
    if cloud.value in ("local", "azure"):
        layer["s3_endpoint_url"] = Given(LOCAL_MINIO, cloud.origin)
    elif cloud.value == "remote":
        if not (url := first(("DR_REMOTE_MINIO_URL",), Endpoint)):
            raise InputError(f"{cloud.origin} is remote, but DR_REMOTE_MINIO_URL does not name the server.")
        layer["s3_endpoint_url"] = url
    elif "aws_profile" in layer and layer["aws_profile"].value == "default":
        del layer["aws_profile"]  # an EC2 instance has a role instead, and no profile at all
    return layer


def activated_minio() -> tuple[str | None, str | None]:
    """The endpoint and the profile that its `source bin/activate.sh` left in this shell."""
    endpoint = os.environ.get("DR_LOCAL_S3_ENDPOINT_URL")
    return (endpoint, os.environ.get("DR_LOCAL_S3_PROFILE") or None) if endpoint else (None, None)
