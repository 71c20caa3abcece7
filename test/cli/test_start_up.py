"""What the command loads before it knows its job."""

from support.commands import environment, racecar


def test_help_imports_no_slow_library():
    result = racecar("--help", env=environment(PYTHONPROFILEIMPORTTIME="1"))
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint({"numba", "torch", "onnxruntime", "matplotlib", "scipy"})
