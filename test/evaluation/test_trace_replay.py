import csv
from contextlib import closing

import numpy as np
import pytest

from racecar_rl.errors import InputError
from racecar_rl.evaluation.trace_replay import episode_starts, position_errors, rescore, retrace
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.follower import follow_lane
from racecar_rl.race.rewards.file import FileReward
from racecar_rl.race.rewards.survey import Survey
from racecar_rl.race.rules import Rules
from racecar_rl.race.status import Status
from racecar_rl.settings.evaluation import PenaltyOptions
from racecar_rl.settings.metadata import read_metadata
from racecar_rl.settings.training import RewardOptions
from racecar_rl.settings.world import older_car
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.store.simtrace import HEADER, trace_lines
from racecar_rl.store.simtrace_reader import parse_simtrace, read_simtrace
from racecar_rl.track.load import load_track
from support.data import shared_data

# Windows, and the median and 90th percentile of the error, from an independent implementation of the model.
FITTED = {
    "v3_train_discrete_slow": (4390, 0.08, 0.14),
    "v4_train_discrete": (2262, 0.10, 0.25),
    "v4_eval_discrete": (677, 0.09, 0.17),
    "v4_train_discrete_fast": (1678, 0.18, 0.40),
    "v5_train_discrete_fast": (2347, 0.27, 0.59),
    "v5_train_continuous_sac": (47, 0.25, 0.44),
    "v6_train_continuous": (745, 0.08, 0.19),
    "v6_eval_discrete": (1190, 0.11, 0.28),
}


@pytest.fixture(scope="module")
def oval():
    return load_track("oval")


@pytest.fixture(scope="module")
def driven(oval):
    """Two episodes, one each way, with noisy continuous actions, excursions and penalties.

    The car is an older one, which has no random jolts and so can be replayed exactly.
    """
    rules = Rules(penalties=PenaltyOptions(resets=2), alternate=True, start_advance=0.3)
    env = RaceEnv(BuiltinSimulator(), "test", [oval], rules, cars=[CarSpec("deepracer-v5")])
    random, steps = np.random.default_rng(0), []
    with env.simulator.running():
        env.reset(count=2)
        while env.playing:
            lane = 4.0 if 40 < len(steps) % 150 < 70 else 0.0
            steps.append(env.step(follow_lane(env, 1.5, lane) + random.normal(size=2) * (5, 0.3)))
    return Steps.stack(steps)


@pytest.fixture(scope="module")
def text(driven, oval):
    rows = driven.rows.ravel()
    return HEADER + "".join(trace_lines(rows[rows["episode"] == e], e, 0, oval.length) for e in (0, 1))


@pytest.fixture(scope="module")
def trace(text):
    return parse_simtrace(text, "trace.csv")


def test_our_own_trace_replays_exactly(trace):
    assert Status.PAUSE in trace["episode_status"]
    errors = position_errors(trace, "deepracer-v5")
    assert len(errors) > 100
    assert errors.max() < 1e-9
    assert np.median(position_errors(trace, "deepracer-v4")) > 0.05


def test_a_recorded_drive_gives_the_params_that_it_gave_live(trace, driven, oval):
    survey, chosen = Survey([oval]), np.flatnonzero(driven.rows["driven"])
    steps = retrace(trace, oval)
    assert np.array_equal(steps.rows["driven"], driven.rows["driven"])
    live, again = (survey.calls(*each, chosen).cars for each in (driven, steps))
    assert set(again["course"]) == {0, 1}
    for name in live.dtype.names:
        assert np.allclose(live[name], again[name], rtol=0, atol=1e-9), name


def test_rescoring_totals_each_episode(trace, driven, oval, tmp_path):
    (path := tmp_path / "reward.py").write_text("def reward_function(params): return params['speed']")
    with closing(FileReward(path, [oval], RewardOptions())) as reward:
        scores = rescore(trace, retrace(trace, oval), reward)
    rows = driven.rows[driven.rows["driven"]]
    totals = [rows["speed"][rows["episode"] == episode].sum() for episode in (0, 1)]
    assert [score.new_reward for score in scores] == pytest.approx(totals)
    assert sum(score.steps for score in scores) == len(trace)


def test_the_wrong_track_is_refused(trace, oval):
    with pytest.raises(InputError, match=r"track of [\d.]+ m, and harbour is"):
        retrace(trace, load_track("harbour"))
    moved = trace.copy()
    moved["x"] += 30
    with pytest.raises(InputError, match="does not lie on oval"):
        retrace(moved, oval)


def _as_log(text):
    return "".join(f"noise\n12:00 SIM_TRACE_LOG:{line}\n" * 2 for line in text.splitlines()[1:])


SAVED_AS = {
    "log": _as_log,
    "no header": lambda text: text.removeprefix(HEADER),
    "16 columns": lambda text: "\n".join(line.rsplit(",", 3)[0] for line in text.splitlines()),
    "comma in action": lambda text: text.replace(" ", ", "),
    "decimal commas": lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ","),
    "title and capitals": lambda text: "My run\n,,,\n" + text.upper().replace(",", "\t"),
    "quoted": lambda text: "\n".join('"' + line.replace(",", '","') + '"' for line in text.splitlines()),
    "index column": lambda text: "\n".join(f"{n or ''},{line}" for n, line in enumerate(text.splitlines())),
    "joined files": lambda text: text.replace("\n1,1.0,", f"\n\n{HEADER}1,1.0,"),
}


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_trace_reads_the_same_however_it_was_saved(text, trace, tmp_path, form, encoding):
    (path := tmp_path / "trace.csv").write_text(SAVED_AS[form](text), encoding=encoding, newline="\r\n")
    assert np.array_equal(read_simtrace(path), trace)


def test_a_row_of_units_may_follow_the_header(text, trace):
    assert np.array_equal(parse_simtrace(text.replace(HEADER, f"{HEADER}-,-,m,m,deg\n"), "trace.csv"), trace)


def test_a_trace_needs_no_times(text, trace):
    assert trace["tstamp"][:2].tolist() == [0.067, 0.133]
    timeless = trace.copy()
    timeless["tstamp"] = 0
    assert np.array_equal(parse_simtrace(text.replace("tstamp", "other"), "trace.csv"), timeless)
    assert parse_simtrace(text.replace(",0.067,", ",#N/A,"), "trace.csv")[0] == timeless[0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "is not a simtrace"),
        (lambda text: f"# a comment\n{HEADER}", "no steps"),
        (lambda text: text.replace("\n0,3.0,", "\n#N/A,3.0,"), "line 4, column episode: '#N/A'"),
        (lambda text: text.replace("yaw", "jaw"), "line 1: there is no column called yaw"),
        (lambda text: text.replace("action", "steer"), "line 1: there is more than one column called steer"),
        (
            lambda text: text.replace("\n0,3.0,", "\n0,nan,"),
            "line 4, column steps: 'nan' is not a plain number",
        ),
        (
            lambda text: text.replace("\n0,3.0,", '\n0,"3,000",').replace("\n0,4.0,", '\n0,"4,0",'),
            "line 4, column steps: '3,000' is ambiguous",
        ),
        (lambda text: text.replace("\n0,3.0,", "\n0,3.5,"), "line 4, column steps: '3.5' is not a whole"),
        (lambda text: text.replace("prepare", "prepar"), "line 2, .*Did you mean prepare"),
        (lambda text: text[: len(HEADER) + 20], r"line 2, column \w+: the value is missing"),
    ],
)
def test_a_bad_trace_is_refused_with_its_line_and_cause(text, damage, message):
    with pytest.raises(InputError, match=f"^trace.csv.*{message}"):
        parse_simtrace(damage(text), "trace.csv")


@pytest.mark.parametrize("name", FITTED)
def test_real_traces_replay_as_well_as_the_fitted_model(name):
    folder, (windows, *targets) = shared_data(f"simtraces/{name}"), FITTED[name]
    version = read_metadata(folder / "model_metadata.json").version
    errors = position_errors(read_simtrace(folder / "simtrace.csv"), older_car(version))
    assert len(errors) == windows
    assert np.percentile(errors, [50, 90]) == pytest.approx(targets, abs=0.01)


@pytest.mark.parametrize("name", FITTED)
def test_our_rules_reproduce_what_deepracer_logged(name):
    index = csv.DictReader(shared_data("simtraces/index.csv").read_text().splitlines())
    track = load_track(
        str(shared_data(f"tracks/{next(row['track'] for row in index if row['folder'] == name)}.npy"))
    )
    trace = read_simtrace(shared_data(f"simtraces/{name}/simtrace.csv"))
    start_lines = trace["episode"][episode_starts(trace)] * (0.05 if "train" in name else 0.0) % 1
    steps, survey = retrace(trace, track, start_lines), Survey([track])
    params = list(survey.calls(*steps, np.arange(len(trace))).params(survey.lines))

    def nearer_waypoint(p):
        return min(
            p["closest_waypoints"], key=lambda i: np.hypot(*np.subtract(p["waypoints"][i], (p["x"], p["y"])))
        )

    assert np.abs([p["progress"] for p in params] - trace["progress"]).max() < 0.001
    assert np.mean([nearer_waypoint(p) for p in params] == trace["closest_waypoint"]) >= 0.999
    assert np.mean(steps.rows["closest_waypoint"].ravel() == trace["closest_waypoint"]) >= 0.999
    assert np.mean([p["all_wheels_on_track"] for p in params] == trace["all_wheels_on_track"]) >= 0.995
