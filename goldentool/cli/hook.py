"""`goldentool-validate`: the pre-commit hook. It skips typer, to start quickly."""

import os
import sys

from goldentool.cli import boundary
from goldentool.cli.output import Output


def main() -> None:
    boundary.run(_validate)


def _validate() -> None:
    since = os.environ.get("PRE_COMMIT_FROM_REF") or "HEAD"
    if any(argument.startswith("-") for argument in sys.argv[1:]):
        from goldentool.cli.main import app

        app(["validate", "--since", since, *sys.argv[1:]], prog_name="goldentool")
    from goldentool.commands.validate import validate

    Output().finish(validate(sys.argv[1:], since=since, require_since=False))
