"""From drawn codes to an image's pixels, and the faults of a real camera."""

import numpy as np

from racecar_rl.kernels import Record, ceil, clip, device, scramble

_MOST_SPREAD = 0.3
"""The largest share of a pixel that one pass gives to each neighbour."""


@device
def develop_row(
    lens: Record, codes: np.ndarray, palette: np.ndarray, row: int, image: np.ndarray, channel: int
) -> None:
    """Fill a row of an image, from its `channel` onwards."""
    if lens.pooled:
        upper, lower = codes[2 * row], codes[2 * row + 1]
        for column in range(image.shape[1]):
            total = np.int64(palette[upper[2 * column], 0]) + np.int64(palette[upper[2 * column + 1], 0])
            total += np.int64(palette[lower[2 * column], 0]) + np.int64(palette[lower[2 * column + 1], 0])
            image[row, column, channel] = (total + 2) >> 2
    else:
        for colour in range(palette.shape[1]):
            for column in range(image.shape[1]):
                image[row, column, channel + colour] = palette[codes[row, column], colour]


@device
def blur_line(conditions: Record, width: int, pixels: np.ndarray) -> None:
    """Blur one channel of a row or column, of an image that is `width` pixels wide."""
    variance = (conditions.blur * width / 160) ** 2
    passes = ceil(variance / (2 * _MOST_SPREAD))
    for _ in range(passes):
        spread = int(variance / passes / 2 * 256 + 0.5)
        before = here = np.int64(pixels[0])
        for i in range(len(pixels)):
            after = np.int64(pixels[min(i + 1, len(pixels) - 1)])
            pixels[i] = here + ((spread * (before + after - 2 * here) + 128) >> 8)
            before, here = here, after


@device
def add_noise(conditions: Record, width: int, line: int, pixels: np.ndarray) -> None:
    """To one channel of a row. Each `line` number has its own noise in each step."""
    deviation = conditions.noise * min(width / 160, 1.0)  # pooling averages it
    stream = scramble(conditions.random + np.uint64(line))
    for i in range(len(pixels)):
        bits = np.int64(scramble(stream + np.uint64(i)) >> np.uint64(40))
        bell = ((bits & 0xFF) + ((bits >> 8) & 0xFF) + (bits >> 16) - 382.5) * (1 / 128)
        pixels[i] = int(clip(pixels[i] + deviation * bell + 0.5, 0.0, 255.0))
