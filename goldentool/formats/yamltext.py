"""Parse YAML with every scalar left as text, which is how CI's shell scripts see it."""

from collections.abc import Mapping
from typing import Any

import yaml

from goldentool.formats.encoding import decode
from goldentool.model.errors import FormatError

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_MOST_BRACKETS = 5000  # libyaml's composer recurses in C, without a limit.


def load_yaml(raw: bytes) -> Mapping[str, Any]:
    text = decode(raw)[0]
    if text.count("[") + text.count("{") > _MOST_BRACKETS:
        raise FormatError(f"It has over {_MOST_BRACKETS:,} brackets, which could nest too deeply.")
    try:
        data = yaml.load(text, _LOADER)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise FormatError(f"Not YAML{where}: {getattr(error, 'problem', error)}.") from error
    except RecursionError as error:
        raise FormatError("It nests too deeply.") from error
    if data and not isinstance(data, dict):
        raise FormatError("It is not a mapping of keys to values.")
    return data or {}
