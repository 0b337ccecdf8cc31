"""The `goldentool` command. Each subcommand imports its workflow only when it runs."""

from typing import Annotated

import typer

from goldentool import __version__
from goldentool.cli import boundary
from goldentool.cli import options as o
from goldentool.cli.allow import allow
from goldentool.cli.comment import comment
from goldentool.cli.diff import diff
from goldentool.cli.extract import extract
from goldentool.cli.history import history
from goldentool.cli.init import init
from goldentool.cli.noise import noise
from goldentool.cli.prune import prune
from goldentool.cli.resolve import merge_driver, resolve
from goldentool.cli.review import review
from goldentool.cli.status import status
from goldentool.cli.timeline import timeline
from goldentool.cli.update import update
from goldentool.cli.validate import validate

_COMMANDS = (
    validate,
    diff,
    update,
    review,
    allow,
    resolve,
    prune,
    comment,
    status,
    history,
    timeline,
    noise,
    extract,
    init,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in _COMMANDS:
    app.command()(_command)
app.command(hidden=True)(merge_driver)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"goldentool {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    root: o.Root = None,
    config: o.Config = None,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Validate, diff, review and refresh the golden values of GPU training tests."""
    given = {name: value for name, value in {"root": root, "config": config}.items() if value}
    context.default_map = {command.__name__: given for command in _COMMANDS}


def main() -> None:
    boundary.run(lambda: app(prog_name="goldentool"))
