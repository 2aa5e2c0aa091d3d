"""The `cracktone` program: finds a command, loads it alone, and turns a failure into one message."""

import errno
import gc
import logging
import pkgutil
from importlib import import_module
from types import ModuleType
from typing import Any

import click

from cracktone_edge.errors import CracktoneError
from cracktone_host import commands
from cracktone_host.extras import naming_the_missing_extra


class _PackageGroup(click.Group):
    def __init__(self, name: str, package: ModuleType) -> None:
        super().__init__(name, help=package.__doc__, context_settings={"help_option_names": ["-h", "--help"]})
        self._package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(self._package.__path__)
        return [module.name.replace("_", "-") for module in modules if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"{self._package.__name__}.{cmd_name.replace('-', '_')}")
        return _PackageGroup(cmd_name, module) if hasattr(module, "__path__") else module.command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with naming_the_missing_extra():
                return super().invoke(ctx)
        except CracktoneError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.errno == errno.EPIPE:  # click ends quietly when the reader of a pipe has left
                raise
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error
        except MemoryError as error:
            raise click.ClickException("the data does not fit in memory") from error


program = click.version_option(package_name="cracktone")(_PackageGroup("cracktone", commands))


def main() -> None:
    # Libraries tell the user of skipped files and the like by logging a warning.
    logging.basicConfig(format="%(message)s")
    # By default, garbage collection over imported modules, also at exit, takes a fifth of a training run.
    gc.set_threshold(20_000)
    try:
        program(prog_name="cracktone")
    finally:
        gc.freeze()
