import av
import numpy as np
import pytest

from racecar_rl.sim.interface import Shape
from racecar_rl.video.frame import VIEWS
from racecar_rl.video.views import ChaseCamera
from racecar_rl.video.writer import Encoder, VideoWriter

PIP, CHASE, TOP = VIEWS


def decoded(path):
    with av.open(str(path)) as container:
        return np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)], int)


def written(film, frames, folder, views=VIEWS):
    writer = VideoWriter(film, folder, views)
    for frame in frames:
        writer.add(frame)
    files = writer.close()
    assert writer.close() == files
    return files


@pytest.mark.parametrize("steps", [1, 17])
def test_videos_are_what_browsers_play(film, frame, tmp_path, steps):
    files = written(film(), [frame((1 + step / 10, 0, 0)) for step in range(steps)], tmp_path)
    assert set(files) == {(0, view) for view in VIEWS}
    for path in files.values():
        with av.open(str(path)) as container:
            stream = container.streams.video[0]
            codec = stream.codec_context
            assert (codec.name, codec.codec_tag, codec.pix_fmt) == ("h264", "avc1", "yuv420p")
            assert (codec.width, codec.height, stream.average_rate) == (640, 480, 15)
            assert [f.time for f in container.decode(stream)] == pytest.approx(np.arange(steps) / 15)
        content = path.read_bytes()
        assert content.index(b"moov") < content.index(b"mdat")
        assert b"colrnclx\0\1\0\1\0\1\0" in content  # BT.709 three times, in limited range


def test_colours_are_encoded_as_tagged(tmp_path):
    red, green, blue = 222, 48, 100
    encoder = Encoder(tmp_path / "flat.mp4")
    encoder.add(np.full((480, 640, 3), (red, green, blue), np.uint8))
    encoder.close()
    with av.open(str(encoder.path)) as container:
        planes = next(container.decode(video=0)).to_ndarray()
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    expected = np.array([luma * 219, (blue - luma) / 1.8556 * 224, (red - luma) / 1.5748 * 224]) / 255
    assert planes[[240, 540, 660], 100] == pytest.approx(expected + np.array([16, 128, 128]), abs=1.5)


def test_each_frame_shows_its_own_step_and_only_pip_has_overlays(film, frame, tmp_path):
    frames = [frame((1 + step, 0, step), cut=True) for step in range(4)]
    files, camera = written(film(), frames, tmp_path), ChaseCamera(film(), 0)
    plain = np.array([camera.render(frame) for frame in frames])
    assert np.abs(decoded(files[0, CHASE]) - plain).mean(axis=(1, 2, 3)).max() < 5
    change = np.abs(decoded(files[0, PIP]) - plain)
    assert change[:, 20:120, 20:170].mean() > 30
    assert change[:, 200:, 200:440].mean() < 5


def test_each_car_gets_a_set_of_its_own(film, frame, ring, tmp_path):
    race = film("abc", (Shape.CAR, Shape.BOX, Shape.SMALL_BOX), ring)
    scene = frame(
        (2, 0, 1.6), (0, 2, 3.1), (-2, 0, -1.6), objects=[(0, -2, 0), (1.4, 1.4, 0), (1.4, -1.4, 0)]
    )
    files = written(race, [scene] * 2, tmp_path)
    assert set(files) == {(car, view) for car in range(3) for view in VIEWS}
    assert set(files.values()) == set(tmp_path.iterdir())
    assert files[0, TOP].read_bytes() == files[2, TOP].read_bytes()
    first, second = (decoded(files[car, CHASE])[0, 370:410, 300:340].mean(axis=(0, 1)) for car in (0, 1))
    assert (first.argmax(), second.argmax()) == (0, 2)  # red and blue


@pytest.mark.parametrize("view", VIEWS)
def test_only_the_views_asked_for_are_made(film, frame, tmp_path, view):
    files = written(film(), [frame((1, 0, 0))], tmp_path, [view])
    assert files == {(0, view): next(tmp_path.iterdir())}


def test_no_frames_make_no_files(film, tmp_path):
    assert written(film(), [], tmp_path) == {}
    assert not list(tmp_path.iterdir())


def test_an_unknown_view_is_refused(film, tmp_path):
    with pytest.raises(ValueError, match="camera-rear"):
        VideoWriter(film(), tmp_path, ["camera-rear"])
