import json

import pytest


@pytest.fixture
def write(tmp_path):
    """Saves text, bytes or a dictionary (as JSON) under a temporary folder, and gives the path."""

    def save(name, content):
        content = json.dumps(content) if isinstance(content, dict) else content
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
