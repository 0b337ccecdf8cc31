from typing import Annotated

from goldentool.cli import options as o
from goldentool.cli.output import Output


def init(
    write: Annotated[
        bool, o.option("--write", "Create goldentool.toml if there is no config.")
    ] = False,
    format: o.Format = None,
    file: o.File = None,
    root: o.Root = None,
) -> None:
    """Propose a config and a pre-commit entry for this repository. Overwrites nothing."""
    from goldentool.commands.init import init

    output = Output.of(format, file, verbose=False)
    output.finish(init(write=write, root=root))
