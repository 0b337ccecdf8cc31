"""The table of views. A new command needs a module here with a `VIEW`, and a line below."""

from importlib import import_module

from goldentool.model.report import Report
from goldentool.render.view import CommandView

# Modules are named, not imported, so that the pre-commit hook loads only its own.
_COMMANDS = frozenset(
    {
        "allow",
        "diff",
        "history",
        "init",
        "noise",
        "prune",
        "resolve",
        "review",
        "status",
        "timeline",
        "update",
        "validate",
    }
)


def view_of(report: Report) -> CommandView:
    """A stored report may come from a release with commands that this one lacks."""
    name = report.command if report.command in _COMMANDS else "unknown"
    module = import_module(f"{__name__}.{name}")
    view: CommandView = module.VIEW
    return view
