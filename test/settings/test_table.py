import math

import pytest

from racecar_rl.errors import InputError
from racecar_rl.settings.table import parse_numbers

ROWS = [{"steps": 1024, "seconds": 0.5, "loss": -1.25}, {"steps": 2048, "seconds": 1.125, "loss": 1e-5}]


def parse(text, encoding="utf-8"):
    return parse_numbers(text.encode(encoding), "progress.csv", ("steps", "seconds"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "steps,seconds,loss\n1024,0.5,-1.25\n2048,1.125,1e-05\n",
        "sep=;\r\nsteps;seconds;loss;\r\n1.024;0,5;-1,25;\r\n;;;\r\n2.048;1,125;1,00E-05;\r\n",
        'My run\nSteps,Seconds,Loss\n"2,048",1.125,1e-5\n"1,024",0.5,\u22121.25\nTotal,1.625,0\n',
        '"steps","seconds","loss"\n"1024","0,5","-1,25"\n"2048","1,125","0,00001"\n',
        "```csv\nsteps,seconds,loss\n1024,\uff10.\uff15,(1.25)\n2048,1.125,1e-05\n```\n",
        "# a note\nsteps\tseconds\tloss\n1 024\t0,5\t-1,25\n2 048\t1,125\t1e-5\n3072\t1",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text, encoding):
    assert parse(text, encoding) == ROWS


def test_what_is_no_number_is_nan():
    rows = parse("steps;seconds;a;b;c\n1;0,5;nan;;#N/A\n")
    assert [math.isnan(value) for value in rows[0].values()] == [False, False, True, True, True]


def test_a_table_may_be_empty_but_not_something_else():
    assert parse("") == parse("steps,seconds\n") == []
    for text, message in [
        ("a,b\n1,2", "no columns of steps and seconds"),
        ("steps,seconds\n1,x", "none of its rows"),
        ("words", "not a table"),
    ]:
        with pytest.raises(InputError, match=message):
            parse(text)
