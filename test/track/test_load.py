import contextlib
import csv
import io
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from racecar_rl.errors import InputError
from racecar_rl.track.load import download_folder, known_tracks, load_track, parse_track
from support.data import shared_data, shared_files

seeded = settings(derandomize=True, database=None, deadline=None)

ANGLES = np.linspace(0, 2 * np.pi, 25)
RING = np.column_stack(
    [radius * wave(ANGLES) for radius in (2, 1.5, 2.5) for wave in (np.cos, np.sin)]
).round(4)
NAMES = ["center_x", "center_y", "inner_x", "inner_y", "outer_x", "outer_y"]


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def table(rows, delimiter=","):
    return "\n".join(delimiter.join(map(str, row)) for row in rows)


def changed(place, value):
    rows = RING.copy()
    rows[place] = value
    return rows


def parse(data):
    return parse_track(data.encode() if isinstance(data, str) else data, "ring", "ring.file")


@pytest.mark.parametrize("array", [RING, np.asfortranarray(RING), RING.astype(">f4")])
def test_any_layout_of_array_reads_the_same(array):
    rows = parse(npy(array)).rows
    assert rows.dtype == np.float64
    assert rows.flags.c_contiguous
    np.testing.assert_allclose(rows, RING, atol=1e-6)


@seeded
@given(
    delimiter=st.sampled_from([",", ", ", ";", "\t", " "]),
    title=st.sampled_from(["", "My track, 2024\n\n", "sep=;\n", "# metres\n"]),
    header=st.sampled_from([None, NAMES, list("012345"), list("abcdef")]),
    index=st.booleans(),
    decimal_commas=st.booleans(),
    line_end=st.sampled_from(["\n", "\r\n", "\r\n\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le"]),
)
def test_csv_reads_the_same_however_it_was_saved(
    delimiter, title, header, index, decimal_commas, line_end, encoding
):
    text = table([[number] * index + row for number, row in enumerate(RING.tolist())], delimiter)
    if decimal_commas and delimiter in ";\t":
        text = text.replace(".", ",")
    if header:
        text = delimiter.join(["n"] * index + header) + "\n" + text
    np.testing.assert_array_equal(parse((title + text).replace("\n", line_end).encode(encoding)).rows, RING)


@pytest.mark.parametrize(
    "style",
    [
        lambda x: f"({-x})" if x < 0 else x,
        lambda x: f"{-x}-" if x < 0 else x,
        lambda x: f"{x} m",
        lambda x: f'"{x:.4f}m"'.replace(".", ","),
        lambda x: str(x).replace("2", "\uff12").replace("-", "\u2212"),
    ],
)
def test_a_spreadsheets_number_formats_are_read(style):
    np.testing.assert_array_equal(parse(table([map(style, row) for row in RING.tolist()])).rows, RING)


def test_a_header_may_reorder_the_columns():
    np.testing.assert_array_equal(parse(table([NAMES[::-1], *RING[:, ::-1]])).rows, RING)


@pytest.mark.parametrize("rows", [RING[:-1], changed(-1, RING[0] + 1e-7)])
def test_ends_that_nearly_meet_are_joined(rows):
    np.testing.assert_array_equal(parse(npy(rows)).rows, RING)


@pytest.mark.parametrize("rows", [RING[:-3], RING[[0, 3]], RING[[0, 1, 1, 2]]])
def test_other_tracks_stay_as_written(rows):
    np.testing.assert_array_equal(parse(npy(rows)).rows, rows)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no rows of numbers"),
        (b"PK\3\4\0\0", "neither"),
        (npy(RING[:, :4]), r"shape \(25, 4\)"),
        (npy(RING.astype(object)), "plain numbers"),
        (npy(RING)[:-8], "cut short"),
        (npy(RING)[:20], "damaged"),
        (npy(RING).replace(b"(25, 6), }        ", b"(9999999999, 6), }"), "2 to 20,000 rows"),
        (npy(changed((3, 1), np.nan)), "row 3: .*NaN"),
        (npy(changed((5, slice(2, 6)), 1)), "row 5: the road is 0.00 m wide"),
        (npy(RING[[0, 0]]), "0.00 m long"),
        (npy(RING * 100), "limit is 100 m"),
        (npy(RING * 15), "15.00 m wide"),
        (npy(RING + 1e9), "from the origin"),
        (npy(np.roll(RING, 2, axis=1)), "centre is not between"),
        (table(RING).replace("2.0", "2.O", 1), "line 1, column 1: '2.O' is not a number"),
        (table([NAMES, *changed((3, 1), np.inf)]), "line 5: .*infinite"),
        (table(RING).replace("2.0", "#N/A", 1), "line 1, column 1: '#N/A' is not a number"),
        (table([NAMES, *RING]).replace(".", ","), "line 2 has more values than the header"),
        (table(RING[:, :5]), "line 1 has 5 values"),
        (table(np.hstack([RING, RING[:, :1]])), "has 7 values"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_wrong_track_is_refused_with_the_cause(data, message):
    with pytest.raises(InputError, match=f"ring.file.*{message}"):
        parse(data)


@settings(seeded, max_examples=300)
@given(
    data=st.sampled_from([npy(RING), table([NAMES, *RING]).encode(), table(RING, ";").encode()]),
    start=st.integers(0, 300),
    length=st.integers(0, 2000),
    noise=st.binary() | st.text('\n ,;"#-.1e').map(str.encode),
)
def test_no_damage_raises_anything_but_an_input_error(data, start, length, noise):
    for end in (start + length, start + len(noise)):
        with contextlib.suppress(InputError):
            assert np.isfinite(parse(data[:start] + noise + data[end:]).rows).all()


def test_names_are_looked_up_in_order(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("RACECAR_TRACKS", f"{tmp_path / 'absent'}{os.pathsep}{tmp_path}")
    download_folder().mkdir(parents=True)
    for path in (tmp_path / "oval.npy", download_folder() / "ring.npy", download_folder() / "fetched.npy"):
        path.write_bytes(npy(RING[:9]))
    (tmp_path / "ring.csv").write_text(table(RING))
    assert known_tracks()["ring"] == tmp_path / "ring.csv"
    assert [len(load_track(name).rows) for name in ("ring", "ring.npy", "fetched")] == [25, 9, 9]
    assert load_track("oval").is_loop
    assert not load_track(str(tmp_path / "oval.npy")).is_loop
    with pytest.raises(InputError, match=r"Did you mean harbour\?.*racecar tracks download harbor"):
        load_track("harbor")


@pytest.mark.parametrize("path", shared_files("tracks/*.npy"))
def test_real_tracks_keep_their_rows(path):
    listed = csv.DictReader(shared_data("tracks/tracks.csv").read_text().splitlines())
    facts = next(row for row in listed if row["name"] == path.stem)
    track, written = load_track(str(path)), np.load(path)
    np.testing.assert_array_equal(track.rows[: len(written)], written)
    assert track.is_loop == (path.stem != "Straight_track")
    assert track.is_clockwise == (facts["direction"] == "cw")
    assert track.length == pytest.approx(float(facts["length_m"]), abs=0.1)
