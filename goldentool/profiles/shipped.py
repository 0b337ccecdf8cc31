"""The profiles that are a TOML file in this folder, and nothing else."""

from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent


def shipped_names() -> list[str]:
    return sorted(file.stem for file in _FOLDER.glob("*.toml"))


def shipped_settings(name: str) -> dict[str, Any]:
    import tomllib  # Most commands read no TOML, and the hook must start quickly.

    return tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
