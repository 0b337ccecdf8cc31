"""Write entries for the user to paste into a config."""

import json
from collections.abc import Mapping


def toml_entry(table: str, settings: Mapping[str, object]) -> str:
    return f"[[{table}]]\n" + toml_keys(settings)


def toml_keys(settings: Mapping[str, object]) -> str:
    """A line for each setting that is not None."""
    # For text, numbers, flags and lists of them, JSON's spelling is TOML's.
    return "".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in settings.items()
        if value is not None
    )
