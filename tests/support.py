"""What tests need from outside: the shared data, system programs and the command line."""

import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner

from cracktone_bridge.sim.interpreter import find_micropython
from cracktone_edge.errors import CracktoneError
from cracktone_host.cli import program

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def missing(reason):
    """Skip, except in CI, where everything must be there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        missing(f"needs ../shared/{relative}")
    return path


def system_program(name):
    return shutil.which(name) or missing(f"needs {name} on the PATH")


def real_micropython():
    """From the PATH, or fetched once as `--port sim:micropython` does."""
    try:
        return find_micropython()
    except (CracktoneError, ModuleNotFoundError) as error:
        return missing(f"needs micropython on the PATH ({error})")


def cracktone(*arguments, succeeds=True):
    """Run a command in this process. The result has `stdout`, `stderr` and `exit_code`."""
    result = CliRunner().invoke(program, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code == 0) == succeeds, result.output
    return result


def command_line(*arguments):
    """The arguments that run a command in a process of its own."""
    return [sys.executable, "-m", "cracktone_host", *map(str, arguments)]


def compile_c(source, program_path):
    """Build strict C99 that stops at the first undefined behaviour."""
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O1"]
    sanitiser = ["-fsanitize=undefined", "-fno-sanitize-recover=all"]
    subprocess.run([system_program("gcc"), *flags, *sanitiser, source, "-o", program_path], check=True)
    return program_path


def extra(module_name):
    """Import a library of an extra. Only the rig that tests a base install may lack it."""
    if os.environ.get("CRACKTONE_TEST_BASE_INSTALL"):
        pytest.skip(f"a base install has no {module_name}")
    return import_module(module_name)
