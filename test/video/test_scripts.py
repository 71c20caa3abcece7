"""Names in any script."""

import itertools
import shutil

import av
import numpy as np
import pytest

from racecar_rl.video import ink
from support.commands import in_process, train


def drawn(name):
    picture = np.zeros((60, 300, 3), np.uint8)
    ink.text(picture, 0, 30, ink.display_name(name), 24)
    return picture[..., 0]


def width(name):
    return np.ptp(np.flatnonzero(drawn(name).any(axis=0)))


@pytest.mark.parametrize(
    "letters", ["eëéễ", "αβγ", "жщї", "李龙張", "さくカ", "김민준", "محپٹ", "שרה", "कखग", "กขค", "தமழ", "কখগ"]
)
def test_every_letter_has_a_shape_of_its_own(letters):
    """A missing letter would be a question mark, or one box for the whole script."""
    for one, other in itertools.combinations(letters + "?", 2):
        assert not np.array_equal(drawn(one), drawn(other))


def test_letters_join_and_run_in_their_own_direction():
    assert drawn("محمد").any(axis=0).sum() == width("محمد") + 1  # no gap between its letters
    assert width("A क्ष") < 0.9 * width("A क्\u200cष")
    last = drawn("ם")[:, :12]
    assert np.abs(drawn("שלום")[:, :12].astype(int) - last).mean() < 3
    assert not np.array_equal(drawn("ที่"), drawn("ที"))


def test_a_race_video_shows_the_drivers_name(tmp_path):
    train(tmp_path / "李小龙", "--track", "oval", "--steps", 64, "--cars", 4)
    shutil.copytree(tmp_path / "李小龙", tmp_path / "王大明")
    panels = []
    for name in ("李小龙", "王大明"):
        out = tmp_path / f"race{len(panels)}"
        in_process("evaluate", tmp_path / name, "--trials", 1, "--resets", 0, "--video", "--out", out)
        with av.open(next(out.rglob("camera-pip/*.mp4"))) as video:
            panels.append(next(video.decode()).to_ndarray(format="gray")[16:36, 20:70].astype(int))
    assert (np.abs(panels[0] - panels[1]) > 100).sum() > 50
