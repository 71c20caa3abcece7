"""Lists the files of DeepRacer's car and worlds with their checksums, in worlds/simapp.json.

    git clone https://github.com/aws-deepracer-community/deepracer-simapp
    ./run shell python -m tools.list_simapp deepracer-simapp

The checksums are git's own, from the pinned commit's tree, so a clone that lacks its largest files will do.
"""

import argparse
import json
import posixpath
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote

from racecar_rl.track.download import OLDER_COMMITS, SIMAPP_COMMIT
from racecar_rl.track.load import worlds_folder
from racecar_rl.track.simapp import OBJECT_MODELS, urdf_path


class Bundle:
    """The `bundle` folder of one commit."""

    def __init__(self, clone: Path, commit: str) -> None:
        self._git = ["git", "-C", str(clone)]
        tree = subprocess.check_output([*self._git, "ls-tree", "-rz", f"{commit}:bundle"], text=True)
        self.checksums = {path: blob for blob, path in re.findall(r"blob (\w+)\t([^\0]+)", tree)}

    def needed_by(self, path: str) -> dict[str, str]:
        """The checksums of all that a file leads to, and last its own. Some meshes name absent textures."""
        files: dict[str, str] = {}
        for named in self._named_in(path):
            if named in self.checksums:
                files |= self.needed_by(named)
        return files | {path: self.checksums[path]}

    def _named_in(self, path: str) -> list[str]:
        folder = posixpath.dirname(path)
        if not path.endswith((".world", ".config", ".sdf", ".urdf", ".dae")):
            return []
        blob = subprocess.run([*self._git, "cat-file", "blob", self.checksums[path]], capture_output=True)
        if blob.returncode and path.endswith(".dae"):  # then any picture beside it may be a texture
            return [each for each in self.checksums if re.match(rf"{folder}/.*\.(png|jpe?g)$", each, re.I)]
        blob.check_returncode()
        text = re.sub(r"<!--.*?-->", "", blob.stdout.decode(errors="replace"), flags=re.S)
        beside = re.findall(r"<(?:init_from|sdf version=[^>]*)>([^<]+\.\w+)<", text)
        return [
            *(posixpath.normpath(f"{folder}/{unquote(name).removeprefix('file://')}") for name in beside),
            *(f"{model}/model.config" for model in re.findall(r"model://(models/[^<\s]+)", text)),
            *re.findall(r"(?:model:/|package://\w+)/(meshes/[^<\"]+)", text),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clone", type=Path)
    clone = parser.parse_args().clone
    bundle = Bundle(clone, SIMAPP_COMMIT)

    car: dict[str, str] = {}
    for model in OBJECT_MODELS:
        car |= bundle.needed_by(f"models/{model}/model.sdf")
    for stereo, lidar in [(True, True), (True, False), (False, True), (False, False)]:
        car |= bundle.needed_by(urdf_path(stereo, lidar))

    routes = {
        route[1]: checksum
        for path, checksum in bundle.checksums.items()
        if (route := re.fullmatch(r"routes/([^/]+)\.npy", path))
    }
    worlds = {
        name: {f"routes/{name}.npy": checksum} | bundle.needed_by(f"worlds/{name}.world")
        for name, checksum in routes.items()
        if f"worlds/{name}.world" in bundle.checksums
    }
    for name, commit in OLDER_COMMITS.items():
        routes[name] = Bundle(clone, commit).checksums[f"routes/{name}.npy"]
    listing = {"routes": routes, "car": car, "worlds": worlds}
    (worlds_folder() / "simapp.json").write_text(json.dumps(listing, indent=1) + "\n")
    print(f"{len(routes)} routes, {len(car)} files of the car, and {len(worlds)} worlds.")


if __name__ == "__main__":
    main()
