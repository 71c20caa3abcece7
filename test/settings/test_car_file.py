import pytest

from racecar_rl.errors import InputError
from racecar_rl.settings.world import read_car


@pytest.mark.parametrize(
    "text", ["grip: 5\ndelay: 2", "delay:\t2\t# sixtieths\r\ngrip:\t5\t", "```yaml\ngrip: 5\ndelay: 2\n```\n"]
)
def test_a_car_reads_the_same_however_it_was_saved(write, text):
    assert read_car(write("kart.yaml", text)) == "kart(grip=5.0; delay=2)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((f"delay: 2\ngrip: {empty}", "grip has no value") for empty in ("", "''", "null", "[]")),
        ("gripp:", "Did you mean grip"),
        ("grip=5", r"must hold lines of KEY: value\.$"),
    ],
)
def test_no_key_is_passed_over(write, text, message):
    with pytest.raises(InputError, match=message):
        read_car(write("kart.yaml", text))
