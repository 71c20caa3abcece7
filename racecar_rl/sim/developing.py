"""From drawn samples to an image's pixels, and the faults of a real camera."""

import numpy as np

from racecar_rl.kernels import Record, ceil, clip, device, scramble, unsigned

_MOST_SPREAD = 0.3
"""The largest share of a pixel that one pass gives to each neighbour."""


@device
def pool_row(upper: np.ndarray, lower: np.ndarray, pixels: np.ndarray) -> None:
    """Each pixel is the mean of two samples from each row."""
    for column in range(len(pixels)):
        left, right = unsigned(2 * column), unsigned(2 * column + 1)
        total = (
            np.int64(upper[left]) + np.int64(upper[right]) + np.int64(lower[left]) + np.int64(lower[right])
        )
        pixels[column] = (total + 2) >> 2


@device
def blur_of(conditions: Record, width: int) -> tuple[int, int]:
    """For an image that is `width` pixels wide: how many passes each way, and the spread of each."""
    variance = (conditions.blur * width / 160) ** 2
    passes = ceil(variance / (2 * _MOST_SPREAD))
    return passes, int(variance / max(passes, 1) / 2 * 256 + 0.5)


@device
def blurred(spread: int, before: int, here: int, after: int) -> int:
    """A pixel after one pass, from itself and its neighbours."""
    change = spread * (np.int64(before) + np.int64(after) - 2 * np.int64(here))
    return int(np.int64(here) + ((change + 128) >> 8))


@device
def add_noise(conditions: Record, line: int, pixels: np.ndarray) -> None:
    """To one channel of a row. Each `line` number has its own noise in each step."""
    deviation = conditions.noise * min(len(pixels) / 160, 1.0)  # pooling averages it
    stream = scramble(conditions.random + np.uint64(line))
    for i in range(len(pixels)):
        bits = np.int64(scramble(stream + np.uint64(i)) >> np.uint64(40))
        bell = (np.int32((bits & 0xFF) + ((bits >> 8) & 0xFF) + (bits >> 16)) - 382.5) * (1 / 128)
        pixels[i] = np.int32(clip(pixels[i] + deviation * bell + 0.5, 0.0, 255.0))


@device
def spoil(conditions: Record, first_line: int, spare: np.ndarray, pixels: np.ndarray) -> None:
    """Blur one channel of a whole image and add its noise. `spare` is scratch space of at least its size."""
    rows, columns = pixels.shape
    (passes, spread), source, target = blur_of(conditions, columns), pixels, spare
    for done in range(2 * passes):  # an even number of swaps, so the last pass writes to `pixels`
        for row in range(rows):
            if done < passes:
                above, below = source[max(row - 1, 0)], source[min(row + 1, rows - 1)]
                for i in range(columns):
                    target[row, i] = blurred(spread, above[i], source[row, i], below[i])
            else:
                _blur_along(spread, source[row, :columns], target[row])
        source, target = target, source
    for row in range(rows):
        add_noise(conditions, first_line + row, pixels[row])


@device
def _blur_along(spread: int, source: np.ndarray, target: np.ndarray) -> None:
    last = len(source) - 1
    target[0] = blurred(spread, source[0], source[0], source[1])
    for i in range(last - 1):
        target[unsigned(i + 1)] = blurred(spread, source[i], source[unsigned(i + 1)], source[unsigned(i + 2)])
    target[last] = blurred(spread, source[last - 1], source[last], source[last])
