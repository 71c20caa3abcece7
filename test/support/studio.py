"""A real `racecar studio`, and the people who use it over HTTP."""

import contextlib
import json
import subprocess
from dataclasses import dataclass
from urllib.parse import urlsplit

import urllib3

from support.commands import RACECAR, started, wait_until

REWARD = "def reward_function(params):\n    return 1 - params['distance_from_center']\n"
DRAFT = {
    "reward": REWARD,
    "actions": [[angle, 1.5] for angle in (-30, -15, 0, 15, 30)],
    "track": "oval",
    "steps": 20_000,
}


@dataclass
class Client:
    url: str
    key: str = ""

    def request(self, method, route, body=None, **headers):
        signed = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        data = None if body is None else json.dumps(body)
        return urllib3.request(
            method, self.url + route, body=data, headers=signed | headers, timeout=120, retries=False
        )

    def __call__(self, method, route, body=None):
        response = self.request(method, f"api/{route}", body)
        assert response.status == 200, response.data
        return response.json()

    def refusal(self, method, route, body=None):
        response = self.request(method, f"api/{route}", body)
        return response.status, response.json().get("error")

    def finished(self, job):
        wait_until(lambda: self("GET", f"jobs/{job['id']}")["state"] not in ("waiting", "running"))
        return self("GET", f"jobs/{job['id']}")

    def train(self, **changes):
        job = self.finished(self("POST", "models", DRAFT | changes))
        assert job["state"] == "done", job
        return job

    def check(self, reward, route="checks"):
        return self.finished(self("POST", route, DRAFT | {"reward": reward}))["outcome"]


class Server:
    def __init__(self, process, folder):
        text = ""
        while not text.rstrip().endswith("}"):
            line = process.stdout.readline()
            assert line, "the studio did not start"
            text += line
        self.process, self.folder, self.facts = process, folder, json.loads(text)
        self.url, _, key = self.facts["url"].partition("#key=")
        self.port = urlsplit(self.url).port
        self.teacher, self.stranger = Client(self.url, key), Client(self.url)

    def join(self, name):
        return Client(
            self.url, self.stranger("POST", "join", {"code": self.facts["join_code"], "name": name})["key"]
        )


@contextlib.contextmanager
def studio(folder, *options, port=0, env=None):
    command = [*RACECAR, "studio", folder, "--port", port, "--workers", 1, "--json", *options]
    with started(command, env, stdout=subprocess.PIPE, text=True) as process:
        yield Server(process, folder)


def classroom(folder, *options, **keywords):
    return studio(folder, "--class", "--listen", "127.0.0.1", *options, **keywords)
