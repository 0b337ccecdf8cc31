"""The command that runs one test, from the config or the profile."""

import re
import shlex

from goldentool.model.identity import Identity
from goldentool.suite.suite import Suite

# Any other braces are the shell's, as in `${HOME}`.
_FIELD = re.compile(r"(?<!\$)\{(test|golden|config|gpu)\}")


def reproduce_command(suite: Suite, path: str, identity: Identity) -> str | None:
    template = suite.profile.settings.reproduce
    if template is None and not suite.catalog.has_parts(path):
        template = suite.profile.reproduce_template(suite.cases.config(path))
    if template is None:
        return None
    values = {
        "test": identity.test,
        "golden": path,
        "config": suite.cases.config_path(path) or "",
        "gpu": identity.gpu or "",
    }
    return _FIELD.sub(lambda field: shlex.quote(values[field[1]]), template)
