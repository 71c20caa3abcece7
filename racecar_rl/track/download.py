"""Fetching DeepRacer's tracks, which are not ours to ship. Only `racecar tracks download` does so."""

import http.client
import re
import time
import urllib.error
import urllib.parse
import urllib.request

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.track.load import MAX_FILE_SIZE, parse_track

COMMUNITY_URL = (
    "https://raw.githubusercontent.com/aws-deepracer-community/deepracer-simapp/master/bundle/routes"
)
TIMEOUT = 30.0
"""Seconds, both for each wait and for the whole of a file's content."""


def file_name(name: str) -> str:
    """The file of a track's name. It can lead out of neither a folder nor an address."""
    stem = name.removesuffix(".npy")
    if not re.fullmatch(r"\w[\w.-]{0,99}", stem, re.ASCII):
        raise InputError(f"{name!r:.120} is not a track's name, which has letters, digits, '_', '-' and '.'.")
    return f"{stem}.npy"


def fetch_track(name: str, base_url: str) -> bytes:
    """The content of a track's file, checked as any other track is."""
    url = f"{_checked(base_url)}/{file_name(name)}"
    try:
        data = _read(url)
    except urllib.error.HTTPError as error:
        error.close()
        if error.code == http.HTTPStatus.NOT_FOUND:
            raise InputError(f"There is no track at {url}. Letter case counts in its name.") from None
        raise RacecarError(f"Cannot download {url}: the server answered with status {error.code}.") from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        if isinstance(cause, TimeoutError):
            cause = f"it did not arrive within {TIMEOUT:g} s"
        raise RacecarError(f"Cannot download {url}: {str(cause).strip():.200}.") from None
    parse_track(data, name, url)
    return data


def _checked(url: str) -> str:
    try:
        parts = urllib.parse.urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or not re.fullmatch(r"[!-~]+", url) or re.search("[?#]", url):
        raise InputError(f"{url!r:.200} is not the http:// or https:// address of a folder.")
    return url.rstrip("/")


def _read(url: str) -> bytes:
    """Stops once past the size limit, so that the caller can refuse the file."""
    data = bytearray()
    with urllib.request.urlopen(url, timeout=TIMEOUT) as response:
        deadline = time.monotonic() + TIMEOUT
        while len(data) <= MAX_FILE_SIZE and (part := response.read1(2**16)):
            data += part
            if time.monotonic() > deadline:
                raise TimeoutError
        if response.length and len(data) <= MAX_FILE_SIZE:
            raise ConnectionError("the connection closed before the end of the file")
    return bytes(data)
