"""Smooth text and flat shapes on a picture. Each is a cached mask, stamped in one colour."""

import functools
import math
import unicodedata

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from racecar_rl.kernels import kernel
from racecar_rl.video.lens import byte_rows
from racecar_rl.video.mesh import Colour

WHITE, MUTED, DARK = (255, 255, 255), (176, 188, 202), (12, 17, 26)
LEFT, CENTRE, RIGHT = 0.0, 0.5, 1.0
NAME_LENGTH = 15

_JOINERS = "\u200c\u200d"
_CHARACTERS_PER_LETTER = 4
_NAME_WIDTH = 120
_SMALLEST_SIZE = 6
_BASELINE = 1.36
"""Below the top of a line's mask, in font sizes."""


def legible(words: str) -> str:
    """One line without control characters, apart from the joiners that Persian and Indic spelling need."""
    letters = unicodedata.normalize("NFC", " ".join(words.split()))
    return "".join(each for each in letters if each in _JOINERS or unicodedata.category(each)[0] != "C")


def display_name(name: str) -> str:
    """Its first letters, each with its accents and vowel signs."""
    name = legible(name)[: _CHARACTERS_PER_LETTER * NAME_LENGTH]
    starts = [index for index, each in enumerate(name) if unicodedata.category(each)[0] != "M"]
    beginnings = (name[:end] for end in reversed([*starts, len(name)][: NAME_LENGTH + 1]))
    return next((each for each in beginnings if text_width(each, _SMALLEST_SIZE) <= _NAME_WIDTH), "")


def clock(seconds: float) -> str:
    """mm:ss.mmm"""
    if not math.isfinite(seconds):
        return "--:--.---"
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes:02}:{milliseconds / 1000:06.3f}"


def text(
    picture: np.ndarray, x: float, y: float, words: str, size: int, rgb: Colour = WHITE, align: float = LEFT
) -> None:
    """Write one line, with its capitals centred on y."""
    mask = _text_mask(words, size)
    stamp(picture, round(x - align * mask.shape[1]), round(y) - size, mask, rgb)


def text_width(words: str, size: int) -> int:
    return _text_mask(words, size).shape[1]


def fitting(words: str, size: int, width: int) -> int:
    """The largest size, up to the one given, at which words fit a width."""
    sizes = range(size, _SMALLEST_SIZE, -1)
    return next((size for size in sizes if text_width(words, size) <= width), _SMALLEST_SIZE)


def panel(
    picture: np.ndarray, x: int, y: int, width: int, height: int, rgb: Colour = DARK, opacity: float = 0.74
) -> None:
    """A rounded rectangle."""
    stamp(picture, x, y, _panel_mask(width, height), rgb, opacity)


def tag(picture: np.ndarray, x: float, y: float, words: str, size: int) -> None:
    """Text on a panel of its own, centred on a point."""
    width, height = text_width(words, size) + size, size + 5
    panel(picture, round(x - width / 2), round(y - height / 2), width, height)
    text(picture, x, y, words, size, align=CENTRE)


def disc(
    picture: np.ndarray, x: float, y: float, radius: float, rgb: Colour, thickness: float = math.inf
) -> None:
    """A disc or a ring, placed to a quarter of a pixel so that it moves smoothly."""
    (column, across), (row, down) = divmod(round(4 * x), 4), divmod(round(4 * y), 4)
    mask = _disc_mask(radius, thickness, across / 4, down / 4)
    stamp(picture, column - len(mask) // 2, row - len(mask) // 2, mask, rgb)


def stamp(picture: np.ndarray, x: int, y: int, mask: np.ndarray, rgb: Colour, opacity: float = 1.0) -> None:
    """Paint through a mask of bytes whose top left is at (x, y). It may overhang the picture."""
    _blend(byte_rows(picture), x, y, mask, rgb, round(258 * opacity))


@kernel
def _blend(picture: np.ndarray, x: int, y: int, mask: np.ndarray, rgb: Colour, opacity: int) -> None:
    first, last = max(-x, 0), min(mask.shape[1], picture.shape[1] // 3 - x)
    for row in range(max(-y, 0), min(mask.shape[0], picture.shape[0] - y)):
        pixels, cover = picture[y + row][3 * (x + first) :], mask[row][first:]
        for i in range(last - first):
            weight = cover[i] * opacity >> 8
            for k in range(3):
                pixels[3 * i + k] = (rgb[k] * weight + pixels[3 * i + k] * (256 - weight) + 128) >> 8


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@functools.lru_cache(maxsize=1024)
def _text_mask(words: str, size: int) -> np.ndarray:
    """Drawn large and then reduced, since hinting spaces small letters unevenly."""
    scale = 3
    if words.isascii():
        glyphs = [_glyph(letter, size * scale) for letter in words]
    else:
        from racecar_rl.video.scripts import line_mask  # imports Matplotlib

        glyphs = [line_mask(words, size * scale, 2 * size * scale, round(_BASELINE * size * scale))]
    line = np.hstack([np.zeros((2 * size * scale, 1), np.uint8), *glyphs])
    return np.array(Image.fromarray(line).reduce(scale))


@functools.cache
def _glyph(letter: str, size: int) -> np.ndarray:
    """Digits are all one width, so that a running clock stands still. The stroke is to survive encoding."""
    font, stroke = _font(size), 1 + size // 70
    width = round(font.getlength("0" if letter.isdigit() else letter)) + stroke + 1
    image = Image.new("L", (width, 2 * size))
    ImageDraw.Draw(image).text((width / 2, _BASELINE * size), letter, 255, font, "ms", stroke_width=stroke)
    return np.array(image)


@functools.lru_cache(maxsize=256)
def _panel_mask(width: int, height: int) -> np.ndarray:
    radius = min(7, width / 2, height / 2)
    x, y = (np.maximum(np.abs(np.arange(n) + 0.5 - n / 2) - n / 2 + radius, 0) for n in (width, height))
    return _coverage(radius - np.hypot(x, y[:, None]))


@functools.lru_cache(maxsize=512)
def _disc_mask(radius: float, thickness: float, x: float, y: float) -> np.ndarray:
    centres = np.arange(-math.ceil(radius) - 2, math.ceil(radius) + 2) + 0.5
    depth = radius - np.hypot(centres - x, centres[:, None] - y)
    return _coverage(np.minimum(depth, thickness - depth))


def _coverage(depth: np.ndarray) -> np.ndarray:
    """A mask from how far inside a shape each pixel's centre is."""
    return (255 * np.clip(depth + 0.5, 0, 1)).astype(np.uint8)
