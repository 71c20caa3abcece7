"""The SDF templates in worlds/gazebo."""

import functools
from string import Template

from racecar_rl.track.load import worlds_folder


def fill(template: str, **values: object) -> str:
    return _template(template).substitute(values)


@functools.cache
def _template(name: str) -> Template:
    return Template((worlds_folder() / "gazebo" / f"{name}.sdf").read_text())
