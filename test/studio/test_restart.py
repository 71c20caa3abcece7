import socket
import sqlite3
from contextlib import closing

import psutil
import pytest
from werkzeug.exceptions import Forbidden

from racecar_rl.errors import InputError
from racecar_rl.studio import people
from racecar_rl.studio.database import FORMAT_VERSION, Database
from support.commands import wait_until
from support.studio import DRAFT, REWARD, Client, classroom


def test_a_killed_server_loses_nothing_and_its_queue_goes_on(tmp_path):
    slow = REWARD.replace("return", "sum(range(500))\n    return")
    with classroom(tmp_path / "class") as server:
        ada, ben, cy = map(server.join, ("Ada", "Ben", "Cy"))
        model, race = ada.train(), server.teacher("POST", "races", {"name": "First", "track": "oval"})
        ada.finished(ada("POST", f"races/{race['id']}/entries", {"model": model["id"]}))
        board = ada("GET", f"races/{race['id']}")
        ada("PUT", "draft", DRAFT | {"reward": "half a thought"})
        running = ben("POST", "models", DRAFT | {"steps": 60_000, "reward": slow})
        waiting = cy("POST", "models", DRAFT | {"steps": 10_000})
        wait_until(lambda: len([*server.folder.glob("students/2/model-1/model/*Step*")]) > 1)
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        wait_until(lambda: not any(map(is_alive, family)))
    moved = server.folder.rename(tmp_path / "moved")

    with classroom(moved) as again:
        assert (again.teacher.key, again.facts["join_code"]) == (
            server.teacher.key,
            server.facts["join_code"],
        )
        ada, ben, cy = (Client(again.url, student.key) for student in (ada, ben, cy))
        assert ada("GET", "catalogue")["draft"]["reward"] == "half a thought"
        assert ada("GET", f"races/{race['id']}") == board
        assert ada("GET", "desk")["models"] == [model]
        reached = ben.finished(running)["outcome"]["steps"]
        assert cy.finished(waiting)["state"] == "done"
        steps = [each["steps"] for each in ben("GET", f"jobs/{running['id']}/replay")["generations"]]
        assert steps == sorted(set(steps)) and steps[0] < 5000 and steps[-1] == reached
        assert ada.finished(ada("POST", "matches", {"models": [model["id"]]}))["state"] == "done"

        job = cy("POST", "models", DRAFT | {"steps": 10_000})
        wait_until(lambda: cy("GET", f"jobs/{job['id']}")["state"] == "running")
        for worker in psutil.Process(again.process.pid).children():
            if "parallel.serve" in " ".join(worker.cmdline()):
                worker.kill()
        assert cy.finished(job)["state"] == "done"
        with closing(socket.create_connection(("127.0.0.1", again.port))) as connection:
            connection.sendall(
                b"PUT /api/draft HTTP/1.1\r\nHost: localhost\r\nContent-Length: 600000\r\n\r\n"
            )
            assert b" 413 " in connection.recv(100)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_later_format_and_a_damaged_file_are_refused_untouched(tmp_path):
    Database(path := tmp_path / "studio.sqlite").close()
    assert path.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    (damaged := tmp_path / "damaged.sqlite").write_text("not a database" * 100)
    for file, cause in ((path, "Upgrade"), (damaged, "not a database")):
        before = file.read_bytes()
        with pytest.raises(InputError, match=cause):
            Database(file)
        assert file.read_bytes() == before


def test_a_class_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(people, "MAX_STUDENTS", 2)
    with closing(Database(tmp_path / "studio.sqlite")) as database:
        everyone = people.People(database, tmp_path)
        assert [everyone.join(name)["id"] for name in "ab"] == [1, 2]
        with pytest.raises(Forbidden, match="full"):
            everyone.join("c")
