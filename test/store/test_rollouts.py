import io

import numpy as np
import pytest

from racecar_rl.errors import InputError
from racecar_rl.race.state import RACER
from racecar_rl.store.local import LocalStore
from racecar_rl.store.rollouts import Rollouts, decode, encode
from support.episodes import episode


def test_episodes_come_back_as_they_were():
    rows = np.zeros(3, RACER)
    rows["x"] = 1, 2, 3
    episodes = [episode(1, 3, "crash")._replace(rows=rows), episode(9, 2)._replace(frames=None)] * 6
    np.testing.assert_equal(decode(encode(episodes), "f"), episodes)


def edited(**changes):
    buffer = io.BytesIO()
    np.savez(buffer, **dict(np.load(io.BytesIO(encode([episode(1, 3)])))) | changes)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (encode([episode(1, 3)])[:-30], "damaged"),
        (edited(**{"0/controls": np.zeros((3, 2), np.float32)}), "checksum"),
        (edited(format_version=2), "format version is 2"),
        (edited(sha256=np.array([print])), "allow_pickle"),
        (encode([episode(1, 3)._replace(controls=np.full((3, 2), np.nan))]), "finite"),
        (encode([episode(1, 3)._replace(frames=np.zeros((3, 4, 4), np.uint8))]), "40x22"),
        (encode([episode(1, 3)._replace(cues={"lane": np.zeros(2)})]), "cues"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_one_error(data, reason):
    with pytest.raises(InputError, match=f"^the.npz .*{reason}"):
        decode(data, "the.npz")


def test_a_late_file_is_read_exactly_once(tmp_path, caplog):
    store = LocalStore(tmp_path)
    writer, reader = Rollouts(store), Rollouts(store)
    for steps in (2, 3, 4):
        writer.write([episode(0, steps)])
    whole = store.get(late := store.list()[1])
    store.put(late, whole[:100])

    def news():
        return [file[0].steps for file in reader.news()]

    assert (news(), news(), reader.steps(), len(caplog.records)) == ([2, 4], [], 9, 1)
    store.put(late, whole)
    assert (news(), news()) == ([3], [])
