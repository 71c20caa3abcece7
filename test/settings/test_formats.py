import contextlib
import json
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from racecar_rl.errors import InputError
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.formats import parse_env, parse_json, parse_yaml
from racecar_rl.settings.metadata import DEFAULT_METADATA, DEFAULT_SAC_METADATA, parse_metadata
from racecar_rl.settings.option import describe
from racecar_rl.settings.resolve import resolve_evaluation, resolve_training
from racecar_rl.settings.text import MEGABYTE, decode, read_text
from racecar_rl.settings.training import TrainingSettings

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)

SAMPLES = [
    ("model_metadata", json.dumps(DEFAULT_SAC_METADATA.to_json(), indent=1)),
    ("hyperparameters", '{\n"lr": 0.001,\n"loss_type": "huber"\n}'),
    (
        "params",
        "DR_A=café\nDR_WORLD_NAME=$DR_A\nDR_RACE_TYPE=OBJECT_AVOIDANCE\nDR_OA_OBJECT_POSITIONS=0.2,1;0.4,-1",
    ),
    ("params", "WORLD_NAME: café\nREVERSE_DIR: 'true'\nOBJECT_POSITIONS:\n- 0.2,1"),
]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]

anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.sampled_from(["1e999", "0,1", "~x"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["speed", "low"]), inner),
    max_leaves=5,
)


@seeded
@given(
    sample=st.sampled_from(SAMPLES),
    encoding=st.sampled_from(ENCODINGS),
    line_end=st.sampled_from(["\r\n", "\r", "  \n\n", " # a note\n"]),
)
def test_a_file_reads_the_same_however_it_was_saved(write, sample, encoding, line_end):
    name, text = sample
    clean = resolve_training({name: write("file", text)})
    assert resolve_training({name: write("file", text.replace("\n", line_end).encode(encoding))}) == clean


@settings(seeded, max_examples=300)
@given(
    sample=st.sampled_from(SAMPLES),
    start=st.integers(0, 200),
    length=st.integers(0, 200),
    noise=st.binary() | st.text("\n :-=$&*!?{}[]\"'\\#,/A1").map(str.encode),
)
def test_no_damage_raises_anything_but_an_input_error(write, sample, start, length, noise):
    name, data = sample[0], sample[1].encode()
    with contextlib.suppress(InputError):
        resolve_training({name: write("file", data[:start] + noise + data[start + length :])})


@settings(seeded, max_examples=30)
@given(value=anything)
def test_no_value_raises_anything_but_an_input_error(value):
    for job, resolve in [(TrainingSettings, resolve_training), (EvaluationSettings, resolve_evaluation)]:
        for option in describe(job):
            with contextlib.suppress(InputError):
                resolve({option.name: value})
    for metadata in (DEFAULT_METADATA.to_json(), DEFAULT_SAC_METADATA.to_json()):
        for key in metadata:
            with contextlib.suppress(InputError):
                parse_metadata(metadata | {key: value}, "file")


def test_json_may_have_comments_and_trailing_commas():
    text = '{ // one\n"a": "s3://b#c,]", /* two */ "d": [1,], # three\n}'
    assert parse_json(text, "file") == {"a": "s3://b#c,]", "d": [1]}


YAML_BOMB = "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_json, '/* a\nb */ {"a": 1\n"b": 2}', "line 3, column 1"),
        (parse_json, '{"a": 1, "a": 2}', "a is given twice"),
        (parse_json, "[" * 100_000, "nested too deeply"),
        (parse_json, " ", "is empty"),
        (parse_yaml, "a: 1\na: 2", "a is given twice"),
        (parse_yaml, "a: &a [*a]", "refers to itself"),
        (parse_yaml, YAML_BOMB, "expands to more than"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_malformed_text_is_refused_with_the_cause(parse, text, message):
    with pytest.raises(InputError, match=message):
        parse(text, "file")


def test_variables_cannot_grow_without_limit():
    assert "expands to more than" in str(parse_env("A=x\n" + "A=$A$A\n" * 60, "file")["A"])


def test_only_small_text_files_are_read(write, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path, message in [
        (write("run.env", " " * (MEGABYTE + 1)), "limit of 1 MB"),
        (tmp_path / "run.emv", "Did you mean run.env"),
        (tmp_path / "pipe", "not a file"),
        (tmp_path, "not a file"),
    ]:
        with pytest.raises(InputError, match=message):
            read_text(path)
    with pytest.raises(InputError, match="not a text file"):
        decode(b"PK\3\4\0\0", "file")


@pytest.mark.parametrize(("name", "text"), SAMPLES)
def test_a_file_may_be_pasted_with_its_code_fence(write, name, text):
    clean = resolve_training({name: write("file", text)})
    assert resolve_training({name: write("file", f"```text\n{text}\n```\n")}) == clean


def test_a_fence_does_not_change_the_numbers_of_lines():
    assert decode(b"\n```python\nthird = 3\n```", "file") == "\n\nthird = 3\n"


@pytest.mark.parametrize(
    ("name", "data", "key"),
    [
        ("hyperparameters", {"batch_size": 64, "sac_alpha": None}, "lr"),
        ("model_metadata", DEFAULT_SAC_METADATA.to_json() | {"preprocess_type": None}, "training_algorithm"),
    ],
)
@pytest.mark.parametrize("empty", [None, ""])
def test_an_empty_json_value_that_matters_is_named(write, name, data, key, empty):
    notes = resolve_training({name: write("file", data | {key: empty})}).notes
    assert [note for note in notes if "empty" in note] == [f"file: {key} is empty, so its default is used."]
