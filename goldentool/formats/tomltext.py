"""Write entries for the user to paste into a config."""

import json
from collections.abc import Mapping


def toml_entry(table: str, settings: Mapping[str, object]) -> str:
    """One `[[table]]`, without the settings that are None."""
    # For text, numbers, flags and lists of them, JSON's spelling is TOML's.
    lines = (
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in settings.items()
        if value is not None
    )
    return f"[[{table}]]\n" + "".join(lines)
