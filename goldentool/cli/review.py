from typing import Annotated

import typer

from goldentool.cli import options as o
from goldentool.cli.output import Output, progress


def review(
    base: Annotated[
        str, typer.Argument(metavar="BASE", help="The branch that the change targets.")
    ],
    head: Annotated[
        str | None, typer.Argument(metavar="[HEAD]", help="By default, the working tree.")
    ] = None,
    test: o.Test = None,
    gpu: o.Gpu = None,
    env: o.Env = None,
    dtype: o.Dtype = None,
    metric: o.Metric = None,
    format: o.Format = None,
    file: o.File = None,
    verbose: o.Verbose = False,
    root: o.Root = None,
    config: o.Config = None,
) -> None:
    """Say what a change in git did to the goldens. Exits 1 on an error that no commit allowed."""
    from goldentool.commands.review import review
    from goldentool.model.selection import Selection

    output, select = Output.of(format, file, verbose), Selection(test, gpu, env, dtype, metric)
    with progress() as step:
        report = review(
            base,
            head,
            select,
            with_curves=output.wants_curves,
            root=root,
            config=config,
            progress=step,
        )
    output.finish(report)
