"""Files as people really have them give the right result, or an error that names the cause."""

import json

import numpy as np
import pytest

from racecar_rl.errors import InputError
from racecar_rl.settings import metadata
from racecar_rl.sim.car import MAX_SPEED, MAX_STEERING, MIN_SPEED
from racecar_rl.track.load import load_track
from support.commands import in_process


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return save


def settings_of(*arguments):
    return in_process("check", *arguments)["settings"]


def test_the_old_name_of_the_box_is_read(write):
    params = write("params.yaml", 'WORLD_NAME: "oval"\nNUMBER_OF_OBSTACLES: "2"\nOBSTACLE_TYPE: "BOX"\n')
    assert settings_of("--params", params)["obstacle_type"] == "box_obstacle"


def test_run_env_may_be_what_export_prints(write):
    lines = ["set -a", "declare -x OLDPWD", 'declare -x DR_WORLD_NAME="oval"', 'declare -rx DR_WORKERS="2"']
    settings = settings_of("--params", write("run.env", "\n".join(lines)))
    assert (settings["track"], settings["workers"]) == (["oval"], 2)


def test_a_second_assignment_on_a_line_is_not_lost(write):
    with pytest.raises(InputError, match="line 1: put each KEY=value on a line of its own"):
        settings_of("--params", write("run.env", "export DR_RUN_ID=0 DR_WORLD_NAME=oval\nDR_WORKERS=1"))


@pytest.mark.parametrize("written", ['"1.000"', "1.000", '"1,000"'])
def test_a_thousand_episodes_are_not_read_as_one(write, written):
    with pytest.raises(InputError, match=r"term_cond_max_episodes .*ambiguous\. Write 1000 or 1\."):
        settings_of("--hyperparameters", write("h.json", f'{{"term_cond_max_episodes": {written}}}'))


@pytest.mark.parametrize(
    ("flag", "written", "advice"),
    [
        ("--steps", "200.000", "200000 or 200"),
        ("--steps", "1.500.000", "1500000"),
        ("--bot-speed", "0,5", "0.5"),
        ("--bot-speed", "1,500", "1500 or 1.500"),
        ("--obstacle-positions", "0,25;0,75", "0.25"),
    ],
)
def test_a_number_with_separators_is_refused_with_its_plain_spelling(flag, written, advice):
    with pytest.raises(InputError, match=f"{flag} .*Write {advice}"):
        settings_of(flag, written)


def test_full_width_letters_and_digits_are_read():
    settings = settings_of("--race-type", "\uff28EAD_TO_BOT", "--bot-speed", "\uff10\uff0e\uff15")
    assert (settings["race_type"], settings["bot_speed"]) == ("HEAD_TO_BOT", 0.5)


def test_a_stray_byte_does_not_garble_a_name(write):
    text = "DR_WORLD_NAME=oval\nDR_LOCAL_S3_MODEL_PREFIX=はやい車\n".encode() + b"# it\x92s mine\n"
    with pytest.raises(InputError, match="mixes encodings"):
        settings_of("--params", write("run.env", text))


def test_json_may_be_written_as_python_or_javascript(write):
    settings = settings_of("--hyperparameters", write("h.json", "{'lr': .001, batch_size: 128, // mine\n}"))
    assert (settings["lr"], settings["batch_size"]) == (0.001, 128)


def metadata_with(*actions):
    space = [{"steering_angle": angle, "speed": speed} for angle, speed in actions]
    return json.dumps({"version": "5", "sensor": ["FRONT_FACING_CAMERA"], "action_space": space})


@pytest.mark.parametrize("actions", [[(0, 2), (0, 5), (0, 8)], [(0, 1), (30, 1), (45, 1)]])
def test_actions_that_the_car_drives_alike_are_refused(write, actions):
    with pytest.raises(InputError, match=r"action_space\[1\] .* action_space\[2\] .* drive alike"):
        settings_of("--model-metadata", write("m.json", metadata_with(*actions)))


def test_an_action_beyond_the_car_is_named(write):
    notes = in_process("check", "--model-metadata", write("m.json", metadata_with((0, 2), (0, 4.5))))["notes"]
    assert any("0.1 to 4 m/s" in note for note in notes)
    limits = [(-np.degrees(MAX_STEERING), MIN_SPEED), (np.degrees(MAX_STEERING), MAX_SPEED)]
    np.testing.assert_allclose([metadata.LOWEST_COMMAND, metadata.HIGHEST_COMMAND], limits)


@pytest.fixture(scope="module")
def rows():
    return load_track("harbour").rows.round(4)


def shown(write, rows):
    return in_process("check", "--track", write("t.csv", "\n".join(",".join(map(str, row)) for row in rows)))


def moved(rows, columns, by):
    rows = rows.copy()
    rows[50, columns] += by
    return rows


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: rows[rows[:, 0].argsort()], "zigzags.*sorted"),
        (lambda rows: moved(rows, [0, 2, 4], 10), "line 51: the centre line turns back"),
        (
            lambda rows: rows[[*range(50), 51, 50, *range(52, len(rows))]],
            "line 5[12]: the centre line turns back",
        ),
        (lambda rows: moved(rows, [4, 5], 5 * (rows[50, 4:] - rows[50, :2])), "line 51: .*much wider"),
        (
            lambda rows: moved(rows, [2, 3, 4, 5], rows[50, [4, 5, 2, 3]] - rows[50, 2:]),
            "line 51: .*change sides",
        ),
    ],
)
def test_rows_that_make_no_road_are_refused(write, rows, damage, message):
    with pytest.raises(InputError, match=message):
        shown(write, damage(rows))


def test_a_loop_that_lacks_its_last_rows_is_still_a_loop(write, rows):
    shown(write, rows[:-3])
    track = load_track("t.csv")
    assert track.is_loop
    assert track.length == pytest.approx(load_track("harbour").length, abs=0.02)


@pytest.mark.parametrize("delimiter", " ,")
def test_a_header_that_numpy_wrote_orders_the_columns(write, rows, delimiter):
    names = [f"{line}_{axis}" for line in ("inner", "outer", "centre") for axis in "xy"]
    np.savetxt("t.csv", np.roll(rows, -2, axis=1), delimiter=delimiter, header=delimiter.join(names))
    np.testing.assert_array_equal(load_track("t.csv").rows, rows)


def test_a_track_in_the_current_folder_hides_the_built_in_one(write, rows):
    np.save("oval.npy", rows)
    np.testing.assert_array_equal(load_track("oval").rows, rows)
