"""A reward file and the files beside it: compiled once, and imported afresh by every instance."""

import linecache
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

from racecar_rl.settings.text import MEGABYTE, decode, read_bytes

MAX_FILE_SIZE = 16 * MEGABYTE
_PACKAGE = "custom_files"
"""DeepRacer imports a reward file from a package of this name."""


def read_source(path: Path) -> str:
    return decode(read_bytes(path, MAX_FILE_SIZE), str(path))


class Program:
    """Also the finder and loader of the modules in the file's folder."""

    def __init__(self, path: Path, source: str) -> None:
        self.path = path
        self.builtins: dict[str, Any] = {}
        """Those of the instance that is running."""
        self.on_import: Callable[[ModuleType], None] = lambda module: None
        """Tells that instance of each module that it has imported."""
        self.package = f"_{_PACKAGE}" if (path.parent / _PACKAGE).exists() else _PACKAGE
        """The name under which the file's folder is imported, so that relative imports work."""
        self.module_names: set[str] = set()
        """Of the user's modules, which each instance keeps for itself."""
        self._sources, self._code = {str(path): source}, dict[str, CodeType]()
        sys.path.insert(0, str(path.parent))
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    @property
    def files(self) -> set[str]:
        return set(self._sources)

    def run(self, module: ModuleType) -> None:
        file = str(module.__file__)
        if file not in self._code:
            source = self._sources.get(file) or self._sources.setdefault(file, read_source(Path(file)))
            linecache.cache[file] = (len(source), None, [f"{line}\n" for line in source.split("\n")], file)
            self._code[file] = compile(source, file, "exec", dont_inherit=True)
        vars(module)["__builtins__"] = self.builtins
        exec(self._code[file], vars(module))
        self.on_import(module)

    def places(self, frames: Iterable[tuple[FrameType, int]]) -> list[traceback.FrameSummary]:
        """Those of the frames that are in the user's files."""
        return [
            traceback.FrameSummary(frame.f_code.co_filename, line, frame.f_code.co_name)
            for frame, line in frames
            if frame.f_code.co_filename in self._sources
        ]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == self.package:
            return self._package_spec()
        spec = PathFinder.find_spec(name, path)
        stem = self.path.parent.joinpath(*name.removeprefix(f"{self.package}.").split("."))
        if spec is None or name.partition(".")[0] == "racecar_rl":
            return None
        if spec.origin in (f"{stem}.py", str(stem / "__init__.py")):
            spec.loader = self  # type: ignore[assignment]
        elif list(spec.submodule_search_locations or ()) != [str(stem)]:
            return None
        self.module_names.add(name)
        return spec

    def _package_spec(self) -> ModuleSpec | None:
        self.module_names.add(self.package)
        if (file := self.path.with_name("__init__.py")).is_file():
            return spec_from_file_location(
                self.package,
                file,
                loader=self,  # type: ignore[arg-type]
                submodule_search_locations=[str(file.parent)],
            )
        spec = ModuleSpec(self.package, None)
        spec.submodule_search_locations = [str(self.path.parent)]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's own kind of module will do."""

    exec_module = run
