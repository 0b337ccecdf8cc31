import sys
from pathlib import Path
from typing import Annotated

import typer

from goldentool.cli import options as o
from goldentool.cli.output import write
from goldentool.model.words import printable


def comment(
    report: Annotated[Path, typer.Argument(metavar="REPORT.json", help="From --format json.")],
    name: Annotated[
        str | None, o.option("--id", "Which comment to keep; by default one per command.", "NAME")
    ] = None,
    request: Annotated[
        int | None,
        o.option("--request --mr --pr", "By default this job's, branch's or commit's.", "NUMBER"),
    ] = None,
    dry_run: Annotated[bool, o.option("--dry-run", "Print the comment; post nothing.")] = False,
    forge: o.Forge = None,
    host: o.Host = None,
    project: o.Project = None,
    remote: o.Remote = "origin",
) -> None:
    """Put a report on the merge or pull request, as one comment that stays up to date."""
    from goldentool import api

    where = api.ForgeOptions(forge, host, project, remote)
    done = api.comment(
        api.load_report(report), name=name, request=request, forge=where, dry_run=dry_run
    )
    if dry_run:
        write(done.body)
    print(printable(done.explanation), file=sys.stderr)
