"""What `make test-forge` installs."""

import pytest

from tests.support.repo import PROJECT


def installed(path):
    """A file or folder in .tools. The test is skipped without it."""
    found = PROJECT / ".tools" / path
    if not found.exists():
        pytest.skip(f"needs .tools/{path}; `make test-forge` installs it")
    return found
