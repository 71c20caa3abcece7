"""Makes the environment of ./run and keeps it up to date, with the standard library alone.

Each step leaves a stamp of its inputs once it has succeeded, so an interrupted step is done again.
Run as a script, this installs all that `./run test` needs, which then works without a network.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from steps import ROOT, SetupError, call, checkout_locked, digest, files_under, fingerprint, say

PINS = ROOT / "tools/pins"
STAND_INS = ROOT / "tools/interfaces"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
GPU_EXTRA = "cu13"
SOURCES = [
    "CMakeLists.txt",
    "package.xml",
    "examples",
    "launch",
    "msg",
    "racecar_rl",
    "srv",
    "tools/cmake",
    "worlds",
]


class RosUnavailableError(SetupError):
    """This machine cannot have ROS 2, whatever the state of the sources."""


def read_pins(name: str) -> dict[str, str]:
    return dict(re.findall(r"^([\w.-]+)==(\S+)", (PINS / name).read_text(), re.MULTILINE))


def sourced_prefixes() -> list[Path]:
    """The sourced ROS 2 prefixes, less virtual environments: those hold the wheels of a `./run shell`."""
    prefixes = [Path(entry) for entry in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep) if entry]
    return [p for p in prefixes if not any((f / "pyvenv.cfg").exists() for f in [p, *p.parents[:3]])]


def sourced_python() -> str | None:
    """The Python that the sourced ROS 2 is compiled for, if there is one and it is new enough."""
    for prefix in sourced_prefixes():
        for rclpy in prefix.glob("lib/python3.*/site-packages/rclpy"):
            name = rclpy.parents[1].name
            if int(name.removeprefix("python3.")) >= 11:
                search = [str(prefix / "bin"), "/usr/bin", os.environ.get("PATH", "")]
                return shutil.which(name, path=os.pathsep.join(search))
    return None


class Environment:
    """A virtual environment, and the colcon workspaces inside it."""

    def __init__(self) -> None:
        self.ros_python = sourced_python()
        # Two folders, so that a terminal without ROS 2 sourced does not undo the set-up of one with it.
        self.venv = ROOT / (".venv-ros" if self.ros_python else ".venv")
        self.python = str(self.venv / "bin/python")
        self.workspace = self.venv / "workspace"
        self.stand_ins = self.venv / "stand-ins"
        self.has_ros = False

    @property
    def racecar(self) -> Path:
        return (self.workspace / "install" if self.has_ros else self.venv) / "bin/racecar"

    @property
    def site_packages(self) -> Path:
        return next(self.venv.glob("lib/python3.*/site-packages"))

    def prepare(
        self, extras: Sequence[str] = (), *, wants_ros: bool = False, needs_ros: bool = False
    ) -> None:
        """`extras` are those of pyproject.toml. Without ROS 2, commands run the sources."""
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        with checkout_locked():
            if not Path(self.python).exists():
                self._stamp("venv").unlink(missing_ok=True)
            self._step("venv", [ROOT, self.ros_python], self._create)
            self._install("libraries", project["dependencies"])
            for extra in extras:
                self._install(f"the extra {extra}", project["optional-dependencies"][extra])
            if not (wants_ros or needs_ros):
                return
            for_tests = "test" in extras
            sources = files_under(*(ROOT / name for name in SOURCES))

            # A failure is reported once. Another try takes a command that wants ROS 2, or, where our
            # own build failed, a change to the sources.
            failure = self._stamp("no-ros")
            lasting, until_edited = "unavailable", digest(fingerprint(sources))
            known = failure.exists() and failure.read_text() in (lasting, until_edited)
            if known and not (for_tests or needs_ros):
                return
            try:
                self._install_ros()
                self._build(self.workspace, [ROOT], sources)
            except SetupError as error:
                unavailable = isinstance(error, RosUnavailableError)
                # Tests must not pass by skipping what a broken build left out.
                if needs_ros or (for_tests and not unavailable):
                    raise
                say(str(error))
                say("going on without ROS 2: every command but `launch` works.")
                failure.write_text(lasting if unavailable else until_edited)
            else:
                failure.unlink(missing_ok=True)
                self.has_ros = True

    def compile_kernels(self) -> None:
        """Once, by two short jobs at a time. Each finds in the cache what the other has compiled so far."""

        def run_jobs() -> None:
            say("compiling the simulator (once)")
            with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as threads:
                for command in self._compiling_jobs(scratch):
                    threads.submit(subprocess.run, command, env=self.variables(), capture_output=True)

        with checkout_locked():
            self._step("kernels", None, run_jobs)

    def prepare_for_tests(self) -> None:
        """Installing leaves a core idle. It fills the caches that the linters and the tests will need."""
        self.prepare()
        variables = self.variables()
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as thread:

            def meanwhile(*command: str) -> None:
                thread.submit(subprocess.run, command, env=variables, cwd=ROOT, capture_output=True)

            for command in self._compiling_jobs(scratch):
                meanwhile(*command)
            self.prepare(["test"])
            meanwhile("mypy")
            meanwhile("pytest", "--collect-only")  # for the libraries' bytecode
            self.prepare(["test"], needs_ros=True)

    def use_gpu(self) -> None:
        self.prepare()
        if self._ask("torch", "torch.version.cuda") == "None":
            call(
                "removing PyTorch's build for the CPU", [self.python, "-m", "pip", "uninstall", "-y", "torch"]
            )
        self.prepare([GPU_EXTRA])

    def variables(self) -> dict[str, str]:
        """What activating the environment and sourcing its workspaces would set, without their cost."""
        if self.has_ros:
            return self._variables([self.workspace / "install", self.stand_ins / "install"])
        variables = self._variables([])
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), variables.get("PYTHONPATH")]))
        return variables

    def colcon(self, verb: str, workspace: Path, packages: list[Path]) -> list[str]:
        return [
            *(self.python, "-m", "colcon", "--log-base", os.devnull, verb, "--merge-install"),
            *("--build-base", str(workspace / "build"), "--install-base", str(workspace / "install")),
            *("--paths", *map(str, packages)),
        ]

    def _compiling_jobs(self, scratch: str) -> list[list[str]]:
        jobs = "train --steps 1 --no-final-video", "evaluate pretrained --trials 1 --video"
        return [
            [self.python, str(self.racecar), *job.split(), "--out", f"{scratch}/{job[0]}"] for job in jobs
        ]

    def _variables(self, overlays: list[Path]) -> dict[str, str]:
        prefixes = overlays if self.ros_python else [*overlays, self.venv]
        paths = {
            "PATH": [prefix / "bin" for prefix in [*overlays, self.venv]],
            "PYTHONPATH": [prefix / self.site_packages.relative_to(self.venv) for prefix in overlays],
            "LD_LIBRARY_PATH": [*(p / "lib" for p in prefixes), *self.site_packages.glob("ros_*.libs")],
            "AMENT_PREFIX_PATH": prefixes,
            "CMAKE_PREFIX_PATH": prefixes,
        }
        # Our nodes limit their own discovery. This does it for the user's nodes and ROS's tools.
        discovery = os.environ.get("RACECAR_ROS_DISCOVERY") or "LOCALHOST"
        variables = {**os.environ, "ROS_AUTOMATIC_DISCOVERY_RANGE": discovery.upper()}
        variables["ORT_DISABLE_TELEMETRY"] = "1"  # for a script that imports onnxruntime before racecar_rl
        for name, ours in paths.items():
            entries = [*map(str, ours), *variables.get(name, "").split(os.pathsep)]
            variables[name] = os.pathsep.join(dict.fromkeys(filter(None, entries)))
        variables["VIRTUAL_ENV"] = str(self.venv)
        # Without this, the ROS wheels start every Python twice, to set LD_LIBRARY_PATH.
        variables["_ROS_WHEELS_BOOTSTRAP_COMPLETE"] = "1"
        variables.setdefault("COLCON_EXTENSION_BLOCKLIST", "colcon_core.event_handler.desktop_notification")
        return variables

    def _stamp(self, name: str) -> Path:
        return self.venv / "stamps" / name

    def _step(self, name: str, inputs: object, action: Callable[[], None]) -> None:
        stamp = self._stamp(name)
        if stamp.exists() and stamp.read_text() == digest(inputs):
            return
        stamp.unlink(missing_ok=True)
        action()
        stamp.parent.mkdir(exist_ok=True)
        stamp.write_text(digest(inputs))

    def _ask(self, module: str, expression: str) -> str:
        """An expression's value in the environment's Python, or "" where the module is missing."""
        command = [self.python, "-P", "-c", f"import {module}; print({expression})"]
        return subprocess.run(command, env=self._variables([]), capture_output=True, text=True).stdout.strip()

    def _create(self) -> None:
        # Not sys.executable, which may be inside the folder that is about to be cleared.
        python = self.ros_python or os.path.realpath(sys.executable)
        options = ["--system-site-packages"] if self.ros_python else []
        try:
            call(f"creating {self.venv}", [python, "-m", "venv", "--clear", *options, str(self.venv)])
        except SetupError as error:
            raise SetupError(f"{error} Debian and Ubuntu need the package python3-venv.") from None
        (self.venv / "COLCON_IGNORE").touch()
        # This one runs the sources where there is no ROS 2; colcon's comes before it on PATH.
        script = (ROOT / "tools/cmake/executable.py.in").read_text()
        script = script.replace("@Python3_EXECUTABLE@", self.python)
        (self.venv / "bin/racecar").write_text(script.replace("@module@", "racecar_rl.cli.main"))
        (self.venv / "bin/racecar").chmod(0o755)

    def _install(self, name: str, requirements: list[str]) -> None:
        def install() -> None:
            pins = read_pins("libraries.txt")
            if not self.ros_python:
                pins |= read_pins("colcon.txt")
            elif numpy := self._ask("numpy", "numpy.__version__"):
                # The sourced ROS 2 is compiled against this NumPy.
                pins |= read_pins("numpy1.txt") if numpy.startswith("1.") else {}
                pins["numpy"] = numpy
            constraints = self.venv / "constraints.txt"
            constraints.write_text("".join(f"{package}=={version}\n" for package, version in pins.items()))
            # With the PYTHONPATH of some other environment, pip would take its packages for installed.
            variables = self._variables([]) | ({} if self.ros_python else {"PYTHONPATH": ""})
            pip = [self.python, "-m", "pip", "install", "--disable-pip-version-check", "--prefer-binary"]
            pip += (
                [] if os.environ.get("PYTHONDONTWRITEBYTECODE") else ["--no-compile"]
            )  # few modules are ever used
            if any(each.startswith("torch") for each in requirements) and self._needs_cpu_index(name):
                cpu_build = [f"torch=={pins['torch']}", "--index-url", CPU_INDEX]
                call("installing PyTorch for the CPU (once)", [*pip, *cpu_build], variables)
            command = [*pip, "--constraint", str(constraints), *requirements]
            call(f"installing {name} (once; this can take minutes)", command, variables)

        self._step(name, [requirements, [file.read_text() for file in files_under(PINS)]], install)

    def _needs_cpu_index(self, step: str) -> bool:
        """PyPI's build for Linux brings gigabytes of CUDA. Sources that the user has set are respected."""
        if sys.platform != "linux" or step.endswith(GPU_EXTRA) or self._ask("torch", "True"):
            return False
        settings = subprocess.run(
            [self.python, "-m", "pip", "config", "list"], capture_output=True, text=True
        ).stdout
        return not re.search("index|find-links", settings)

    def _install_ros(self) -> None:
        try:
            self._step("compiler", None, self._check_compiler)
            wheels = [] if self.ros_python else [f"{n}=={v}" for n, v in read_pins("ros.txt").items()]
            self._install("ROS 2 packages", ["colcon-common-extensions", "cmake", "ninja", *wheels])
            if wheels:
                self._step("exports", fingerprint([self._stamp("ROS 2 packages")]), self._repair_exports)
            missing = [
                package.parent
                for package in sorted(STAND_INS.glob("*/package.xml"))
                if not any((prefix / "share" / package.parent.name).exists() for prefix in sourced_prefixes())
            ]
            self._build(self.stand_ins, missing, files_under(*missing))
        except SetupError as error:
            raise RosUnavailableError(f"ROS 2 is not available: {error}") from None

    def _check_compiler(self) -> None:
        if not shutil.which((os.environ.get("CXX") or "c++").split()[0]):
            raise SetupError("it needs a C++ compiler (on Debian and Ubuntu, the package g++).")
        if not Path(self._ask("sysconfig", "sysconfig.get_path('include')"), "Python.h").exists():
            raise SetupError("it needs Python's headers (on Debian and Ubuntu, the package python3-dev).")

    def _repair_exports(self) -> None:
        """The wheels' CMake files name the include folders of the machine that built them."""
        numpy = self._ask("numpy", "numpy.get_include()")
        python = self._ask("sysconfig", "sysconfig.get_path('include')")
        for file in (self.venv / "share").rglob("*.cmake"):
            text = file.read_text()
            repaired = re.sub(r'/opt/python/[^";]*', lambda m: numpy if "numpy" in m[0] else python, text)
            if repaired != text:
                file.write_text(repaired)
        # colcon warns on every start about a ROS prefix that has no such file.
        (self.venv / "local_setup.sh").touch()

    def _build(self, workspace: Path, packages: list[Path], sources: list[Path]) -> None:
        def build() -> None:
            if not packages:
                return
            command = self.colcon("build", workspace, packages)
            command += ["--event-handlers", "console_cohesion+", "console_stderr-", "--cmake-args", "-GNinja"]
            command += [f"-DPython3_EXECUTABLE={self.python}"]
            if not self.ros_python:  # it is known to work with the pinned wheels
                command += [f"-DCMAKE_PROJECT_INCLUDE={ROOT / 'tools/cmake/unity.cmake'}"]
            names = " and ".join("racecar_rl" if package == ROOT else package.name for package in packages)
            call(f"building {names}", command, self._variables([]))

        # rosidl never removes what it generated for an interface that has gone.
        interfaces = [file for file in sources if file.suffix in (".msg", ".srv")]
        self._step(f"{workspace.name}-interfaces", interfaces, lambda: shutil.rmtree(workspace, True))
        if not workspace.exists():
            self._stamp(workspace.name).unlink(missing_ok=True)
        self._step(workspace.name, fingerprint(sources), build)


if __name__ == "__main__":
    try:
        Environment().prepare_for_tests()
    except SetupError as problem:
        sys.exit(f"run: {problem}")
