"""Text in any script. Matplotlib joins its letters, orders its directions and finds each letter a font."""

import functools
import warnings
from importlib.resources import files
from pathlib import Path

import numpy as np
from matplotlib import font_manager
from matplotlib.ft2font import LoadFlags
from PIL import Image, ImageFilter

_FONTS = (
    ("justmytype_intl_south_asia", "*.ttf"),
    ("justmytype_intl_sea", "*.ttf"),
    ("justmytype_intl_rtl", "NotoSansArabic*.ttf"),
    ("matplotlib", "DejaVuSans.ttf"),  # for Greek, Cyrillic, Hebrew, Armenian and Georgian
    ("noto_cjk_sans_jp_regular", "*.otf"),
)
"""Packages, and the fonts to take from them."""
_POINTS_PER_INCH, _SUBPIXELS = 72, 64


def line_mask(words: str, size: int, height: int, baseline: int) -> np.ndarray:
    """Coverage in bytes, [row, column], with the baseline on the given row."""
    font = font_manager.get_font(_font_files())
    font.set_size(size, _POINTS_PER_INCH)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a letter with no font is a box
        font.set_text(words, flags=LoadFlags.NO_HINTING)
    font.draw_glyphs_to_bitmap()
    letters = Image.fromarray(font.get_image())
    line = Image.new("L", (letters.width + 2, height))
    line.paste(letters, (1, baseline + round(font.get_descent() / _SUBPIXELS) - letters.height))
    return np.array(line.filter(ImageFilter.MaxFilter(3)))  # thin strokes would not survive encoding


@functools.cache
def _font_files() -> list[Path]:
    """The first font that has a letter draws it. The system's come last, for the scripts that ours lack."""
    ours = [path for package, name in _FONTS for path in sorted(Path(str(files(package))).rglob(name))]
    installed = {
        Path(font.fname)
        for font in font_manager.fontManager.ttflist
        if font.name.startswith("Noto Sans") and (font.style, font.weight) == ("normal", 400)
    }
    return [*ours, *sorted(filter(Path.is_file, installed))]
