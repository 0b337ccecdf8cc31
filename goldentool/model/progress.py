"""How a long workflow says where it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the task, how many items are done, and their total."""


def silent(task: str, done: int, total: int) -> None:
    """Report nothing."""
