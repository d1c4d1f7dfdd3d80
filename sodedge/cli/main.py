"""The command group: loads a subcommand when it is called, and turns errors into exit status 1."""

import importlib
import logging
from typing import Any

import click

from sodedge import __version__
from sodedge.errors import SodEdgeError

_COMMANDS = ("predict", "export", "quantize", "train", "eval", "bench", "report", "devices")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"sodedge.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SodEdgeError as error:
            raise click.ClickException(str(error)) from error


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(self.format(record), err=True)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(__version__, prog_name="sodedge")
def main() -> None:
    """Salient object detection on edge devices."""
    log = logging.getLogger("sodedge")
    log.handlers, log.propagate = [_StandardError()], False
    log.setLevel(logging.INFO)
