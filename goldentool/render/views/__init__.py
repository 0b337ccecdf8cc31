"""The table of views. A new command needs a module here with a `VIEW`, and a line below."""

from importlib import import_module

from goldentool.model.report import Report
from goldentool.render.view import CommandView

# Modules are named, not imported, so that the pre-commit hook loads only its own.
_MODULES = {
    "allow": "allow",
    "diff": "diff",
    "history": "history",
    "init": "init",
    "noise": "noise",
    "prune": "prune",
    "resolve": "resolve",
    "review": "review",
    "status": "status",
    "timeline": "timeline",
    "update": "update",
    "validate": "validate",
}


def view_of(report: Report) -> CommandView:
    """A stored report may come from a release with commands that this one lacks."""
    module = import_module(f"{__name__}.{_MODULES.get(report.command, 'unknown')}")
    view: CommandView = module.VIEW
    return view
