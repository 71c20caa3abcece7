"""Fetching DeepRacer's tracks, which are not ours to ship. Only `racecar tracks download` does so."""

import http.client
import logging
import re
import time
import urllib.error
import urllib.parse
import urllib.request

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.settings.text import MEGABYTE
from racecar_rl.track.load import MAX_FILE_SIZE, parse_track
from racecar_rl.track.simapp import STORED_AS

SIMAPP_COMMIT = "01f5f015fd852f952b351643898d4beb4f36494b"
"""Unlike a branch, a commit gives everybody the same files for ever."""
SIMAPP_URL = f"https://raw.githubusercontent.com/aws-deepracer-community/deepracer-simapp/{SIMAPP_COMMIT}"
OLDER_COMMITS = {"2022_reinvent_champ": "2fc2d75c0c527d070e0aab9f918cf9a8a6e57cf3"}
"""Tracks that were removed later. Rewards count on their waypoints, which _cw and _ccw number differently."""
TIMEOUT = 30.0
"""Seconds, both for each wait and for the whole of a track's content."""

log = logging.getLogger(__name__)


class NotFound(InputError):
    """The server has no such file."""


def file_name(name: str) -> str:
    """The file of a track's name. It can lead out of neither a folder nor an address."""
    stem = name.removesuffix(".npy")
    if not re.fullmatch(r"\w[\w.-]{0,99}", stem, re.ASCII):
        raise InputError(f"{name!r:.120} is not a track's name, which has letters, digits, '_', '-' and '.'.")
    return f"{stem}.npy"


def fetch_track(name: str, base_url: str) -> bytes:
    """The content of a track's file, checked as any other track is."""
    folder = _checked(base_url).replace(SIMAPP_COMMIT, OLDER_COMMITS.get(name, SIMAPP_COMMIT))
    url = f"{folder}/{file_name(name)}"
    try:
        data = fetch(url, MAX_FILE_SIZE, TIMEOUT)
    except NotFound:
        if name in STORED_AS:
            log.info("%s exists only by direction, so it is fetched as %s.", name, STORED_AS[name])
            return fetch_track(STORED_AS[name], base_url)
        raise InputError(f"There is no track at {url}. Letter case counts in its name.") from None
    parse_track(data, name, url)
    return data


def fetch(url: str, max_bytes: int, seconds: float) -> bytes:
    """The whole content of a file of any kind, if it takes no longer than that."""
    try:
        return _read(url, max_bytes, seconds)
    except urllib.error.HTTPError as error:
        error.close()
        if error.code == http.HTTPStatus.NOT_FOUND:
            raise NotFound(f"There is no file at {url}.") from None
        raise RacecarError(f"Cannot download {url}: the server answered with status {error.code}.") from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        if isinstance(cause, TimeoutError):
            cause = f"nothing arrived within {TIMEOUT:g} s"
        raise RacecarError(f"Cannot download {url}: {str(cause).strip():.200}.") from None


def _checked(url: str) -> str:
    try:
        parts = urllib.parse.urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or not re.fullmatch(r"[!-~]+", url) or re.search("[?#]", url):
        raise InputError(f"{url!r:.200} is not the http:// or https:// address of a folder.")
    return url.rstrip("/")


def _read(url: str, max_bytes: int, seconds: float) -> bytes:
    data = bytearray()
    with urllib.request.urlopen(url, timeout=TIMEOUT) as response:
        deadline = time.monotonic() + seconds
        while part := response.read1(2**16):
            data += part
            if len(data) > max_bytes:
                raise InputError(f"{url} is larger than the limit of {max_bytes // MEGABYTE} MB.")
            if time.monotonic() > deadline:
                raise ConnectionError(f"it did not arrive within {seconds:g} s")
        if response.length:
            raise ConnectionError("the connection closed before the end of the file")
    return bytes(data)
