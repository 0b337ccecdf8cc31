"""Validate, diff, review and refresh the golden values of GPU training tests."""

from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from goldentool.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        """Load the API on first use, so that the command line starts without it."""
        from importlib import import_module
        from importlib.util import find_spec

        # Python asks for a submodule's name here before it imports that submodule.
        if name.isidentifier() and find_spec(f"goldentool.{name}") is None:
            api = import_module("goldentool.api")
            if name in (*api.__all__, "__all__"):
                return getattr(api, name)
        raise AttributeError(f"module 'goldentool' has no attribute {name!r}")
