"""The files of the wheel. Its metadata is in pyproject.toml; colcon uses CMakeLists.txt instead."""

from tempfile import TemporaryDirectory

from setuptools import find_namespace_packages, setup

worlds = ["racecar_rl.worlds", *(f"racecar_rl.worlds.{name}" for name in find_namespace_packages("worlds"))]

# In a lasting build folder, files deleted from the sources would still reach the wheel.
with TemporaryDirectory() as build_folder:
    setup(
        packages=[
            *find_namespace_packages(include=["racecar_rl", "racecar_rl.*"]),
            *worlds,
            "racecar_rl.examples",
        ],
        package_dir={"racecar_rl.worlds": "worlds", "racecar_rl.examples": "examples"},
        package_data={"": ["*"]},
        options={"build": {"build_base": build_folder}},
    )
