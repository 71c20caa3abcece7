import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from racecar_rl import kernels
from racecar_rl.kernels import gaussian, record, seed_stream, uniform
from support.commands import environment


def draws(draw, seed, index, count=2000):
    owner = np.zeros(1, record(random="u8")).view(np.recarray)[0]
    with np.errstate(over="ignore"):
        seed_stream(owner, seed, index)
        return np.array([draw(owner) for _ in range(count)])


@pytest.mark.parametrize(
    ("draw", "law"), [(lambda owner: uniform(owner, 2, 5), stats.uniform(2, 3)), (gaussian, stats.norm())]
)
def test_draws_follow_their_law(draw, law):
    assert stats.kstest(draws(draw, 0, 0), law.cdf).pvalue > 0.01


def test_each_seed_and_index_has_a_stream_of_its_own():
    streams = [draws(gaussian, seed, index, 500) for seed in range(3) for index in range(3)]
    assert np.abs(np.corrcoef(streams) - np.eye(9)).max() < 0.16
    assert np.array_equal(draws(gaussian, 1, 1, 500), streams[4])


def test_a_kernels_cache_depends_on_every_module_that_it_can_call():
    reachable = kernels._reachable("racecar_rl.race.referee")
    assert {"racecar_rl.track.course", "racecar_rl.sim.car", "racecar_rl.kernels"} <= reachable
    assert "racecar_rl.sim.camera" not in reachable
    # It says `from racecar_rl.sim import appearance`.
    assert "racecar_rl.sim.appearance" in kernels._reachable("racecar_rl.sim.conditions")


def test_copies_of_one_source_share_their_kernels_and_an_edited_copy_does_not(tmp_path):
    script = "from racecar_rl import sums; print(sums.total(1), len(sums.total.stats.cache_hits))"
    source = "from racecar_rl.kernels import kernel\nfrom racecar_rl.terms import term\n"
    source += "@kernel\ndef total(x): return x + term()\n"
    said = []
    for copy, term in (("first", 1), ("second", 1), ("edited", 2)):
        (package := tmp_path / copy / "racecar_rl").mkdir(parents=True)
        for name in ("__init__", "cache", "heartbeat", "kernels"):
            shutil.copy(Path(kernels.__file__).with_stem(name), package)
        (package / "sums.py").write_text(source)
        terms = f"from racecar_rl.kernels import device\n@device\ndef term(): return {term}\n"
        (package / "terms.py").write_text(terms)
        variables = environment(PYTHONPATH=str(package.parent), NUMBA_CACHE_DIR=str(tmp_path / "cache"))
        said.append(subprocess.check_output([sys.executable, "-P", "-c", script], env=variables, text=True))
    assert said == ["2 0\n", "2 1\n", "3 0\n"]
