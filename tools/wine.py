"""./run test windows: installs a wheel into Windows' Python, and tries the commands under Wine.

It needs micromamba, wine and binutils-mingw-w64-x86-64. All that it installs stays in .venv/windows.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from steps import ROOT, SetupError, call

FOLDER = ROOT / ".venv/windows"
PYTHON = FOLDER / "python"
SITE = PYTHON / "Lib/site-packages"
VERSION = "3.12"
PIP = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", str(SITE)]
FOR_WINDOWS = ["--platform", "win_amd64", "--python-version", VERSION, "--only-binary", ":all:"]
LINKER = "x86_64-w64-mingw32-ld"
NATIVE = "ucrtbase,msvcp140,vcruntime140,vcruntime140_1,msvcp140_1,msvcp140_atomic_wait"


def install() -> None:
    if not (SITE / "sitecustomize.py").exists():
        shutil.rmtree(PYTHON, ignore_errors=True)
        channel = ["--override-channels", "-c", "conda-forge"]
        create = ["micromamba", "create", "-y", "-p", str(PYTHON), "--platform", "win-64", *channel]
        call("installing Windows' Python", [*create, f"python={VERSION}"])
        libraries = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
        pins = ["--constraint", str(ROOT / "tools/pins/libraries.txt")]
        # pip judges a requirement's markers by this system, and so leaves out colorama.
        call(
            "installing its libraries",
            [*PIP, *FOR_WINDOWS, *pins, *libraries, "colorama", "pytest", "pytest-timeout"],
        )
        (SITE / "sitecustomize.py").write_text(
            'import sys\nsys.modules["_wmi"] = None  # it crashes in Wine\n'
        )
    with tempfile.TemporaryDirectory() as scratch:
        # Modules that are written in Rust take random numbers from a library that Wine 8 lacks.
        (exports := Path(scratch, "exports.def")).write_text(
            "EXPORTS\nProcessPrng=advapi32.SystemFunction036\n"
        )
        library = str(PYTHON / "bcryptprimitives.dll")
        call("adding to Wine", [LINKER, "--shared", "--entry", "0", "-o", library, str(exports)])
        call(
            "building a wheel", [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", scratch, str(ROOT)]
        )
        wheel = str(next(Path(scratch).glob("*.whl")))
        call("installing it", [*PIP, "--no-deps", "--upgrade", wheel])


def main() -> int:
    if missing := [
        program for program in ("wine", "micromamba", "unshare", LINKER) if not shutil.which(program)
    ]:
        raise SetupError(f"it needs {' and '.join(missing)}.")
    install()
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "XDG_"))}
    variables |= {
        "WINEPREFIX": str(FOLDER / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": f"{NATIVE}=n,b;mscoree,mshtml,explorer.exe=",
        "WINEPATH": ";".join(f"Z:{path}" for path in (PYTHON, PYTHON / "Library/bin")),
    }
    test = ["-P", "-m", "pytest", "-p", "no:cacheprovider", "test/system/test_every_system.py", *sys.argv[1:]]
    # Wine's services may look for the network, so it gets one of its own.
    script = 'ip link set lo up && wine winecfg -v win10 && wine "$@" </dev/null 2>&1'
    command = ["unshare", "-rn", "sh", "-c", script, "sh", str(PYTHON / "python.exe"), *test]
    with subprocess.Popen(command, cwd=ROOT, env=variables, stdout=subprocess.PIPE) as process:
        assert process.stdout
        shutil.copyfileobj(process.stdout, sys.stdout.buffer, 1)  # Wine's Python cannot write to a plain file
    return process.returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SetupError as problem:
        sys.exit(f"run: {problem}")
