import numpy as np
import pytest
import shapely

from racecar_rl.errors import InputError
from racecar_rl.track.load import load_track
from racecar_rl.track.tables import parse_points
from support.commands import in_process

ANGLES = np.linspace(0, 2 * np.pi, 200, endpoint=False)
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


@pytest.fixture
def build(tmp_path):
    def build(rows, *options, header=""):
        np.savetxt(tmp_path / "line.csv", rows, "%.5f", ", ", header=header)
        result = in_process(
            "tracks", "build", tmp_path / "line.csv", "--out", tmp_path / "track.npy", *options
        )
        return load_track(result["file"]), result["mended"]

    return build


@pytest.mark.parametrize("header", ["", "x_m, y_m, w_tr_right_m, w_tr_left_m"])
@pytest.mark.parametrize(("way", "radii"), [(1, (4.0, 5.25)), (-1, (4.75, 6.0))])
def test_f1tenths_right_and_left_widths_are_scaled(build, header, way, radii):
    track, mended = build(
        np.hstack([10 * CIRCLE[::way], np.tile([0.5, 2.0], (200, 1))]), "--scale", 0.5, header=header
    )
    assert track.is_loop and track.is_clockwise == (way < 0) and not mended
    for line, radius in zip((track.inner, track.outer, track.centre), (*radii, np.mean(radii)), strict=True):
        assert np.hypot(*line.T) == pytest.approx(radius, abs=1e-3)


@pytest.mark.parametrize(
    "top",
    [
        "# 8f2c\n# s_m; x_m; y_m; psi_rad; vx_mps",
        "sep=;\nMy line;;;;\n# s_m; x_m; y_m; psi_rad; vx_mps",
        '"# s_m";" x_m";" y_m";" psi_rad";" vx_mps"',
        "# x and y in metres\n# S M;X M;Y M;Psi Rad;Vx Mps",
        "s;x;y;psi;vx\nx and y in metres",
    ],
)
def test_a_header_is_found_among_titles_and_comments(top):
    given = parse_points(
        f"{top}\n0.0;1.5;2.5;0.1;3.0\n0.2;1.7;2.6;0.1;3.0\n0.4;1.9;2.7;0.1;3.0".encode(), "file"
    )
    assert given.points.tolist() == [[1.5, 2.5], [1.7, 2.6], [1.9, 2.7]] and not given.widths.size


def test_one_sides_width_is_not_taken_for_the_whole():
    with pytest.raises(InputError, match="line 2, column 4"):
        parse_points(b"# x_m,y_m,w_tr_right_m,w_tr_left_m\n0,0,0.5,\n1,0,0.5,\n2,1,0.5,", "file")


def test_a_border_that_folds_is_mended_and_the_track_can_be_driven(build, tmp_path):
    track, mended = build([(0, 0), (6, 0), (6, 4), (0, 4)], "--width", 1.2)
    assert len(mended) == 4 and shapely.LinearRing(track.inner).is_simple
    assert shapely.Polygon(track.inner).area == pytest.approx(4.8 * 2.8, rel=0.02)
    race = in_process("evaluate", "pretrained", "--track", tmp_path / "track.npy", "--out", tmp_path / "race")
    assert race["cars"][0]["summary"]["completed"] == 3


def test_an_open_line_stays_open(build):
    track, _ = build([(x, np.sin(x), 0.8) for x in np.arange(0, 8, 0.1)], header="x,y,width")
    assert not track.is_loop and track.width == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (3 * CIRCLE, (), "Give the road's --width"),
        (300 * CIRCLE, ("--width", 1), "--scale"),
        (
            5 * np.column_stack([np.cos(ANGLES), np.sin(2 * ANGLES)]),
            ("--width", 1),
            r"line 51 runs into the road at line 151",
        ),
        (3 * CIRCLE[[*range(9), 10, 9, *range(11, 200)]], ("--width", 1), "line 1[01]: the line turns back"),
        ([(0, 0), (1, np.nan), (2, 2)], ("--width", 1), "line 2: a value is NaN"),
    ],
)
def test_what_makes_no_road_is_refused_with_its_place(build, rows, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        build(rows, *options)
    assert not (tmp_path / "track.npy").exists()
