"""`goldentool.toml`, or `[tool.goldentool]` in `pyproject.toml`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from goldentool.formats import schema
from goldentool.formats.encoding import decode
from goldentool.formats.options import ReadOptions
from goldentool.formats.spans import Place
from goldentool.model.errors import GoldentoolError
from goldentool.model.identity import Identity
from goldentool.model.limits import Limits
from goldentool.model.rule import RuleOverride
from goldentool.model.selection import FIELDS, Selection
from goldentool.suite.naming import Naming

CONFIG_NAME = "goldentool.toml"
_SCOPE = (*FIELDS, "metric")


@dataclass(frozen=True)
class KnownIssue:
    scope: Selection
    ticket: str


@dataclass(frozen=True)
class Config:
    path: Path | None = None
    root: Path | None = None
    naming: Naming = field(default_factory=Naming)
    rules: tuple[tuple[Selection, Mapping[str, Any]], ...] = ()
    known_issues: tuple[KnownIssue, ...] = ()
    limits: Limits = field(default_factory=Limits)

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(self.limits)

    def overrides(self, identity: Identity) -> list[RuleOverride]:
        return [
            RuleOverride(scope.metric or ("*",), settings)
            for scope, settings in self.rules
            if scope.accepts(identity)
        ]


def find_config(folders: Iterable[Path]) -> Config:
    for folder in folders:
        if (folder / CONFIG_NAME).is_file():
            return load_config(folder / CONFIG_NAME)
        project = folder / "pyproject.toml"
        # Someone else's pyproject.toml is not ours to parse, or to find fault with.
        if project.is_file() and b"tool.goldentool" in project.read_bytes():
            return load_config(project)
    return Config()


def load_config(path: Path) -> Config:
    import tomllib

    try:
        data = tomllib.loads(decode(path.read_bytes())[0])
        if path.name == "pyproject.toml":
            data = data.get("tool", {}).get("goldentool", {})
        if found := schema.violations("config", data):
            raise GoldentoolError(" ".join(f"{_name(v.place)} {v.message}" for v in found))
        return Config(
            path,
            path.absolute().parent / data["root"] if "root" in data else None,
            Naming.from_template(data.get("pattern")),
            tuple((_scope(rule), _settings(rule)) for rule in data.get("rules", ())),
            tuple(KnownIssue(_scope(i), i["ticket"]) for i in data.get("known_issues", ())),
            Limits(**data.get("limits", {})),
        )
    except OSError as error:
        raise GoldentoolError(f"Cannot read the config {path}: {error.strerror}.") from error
    except tomllib.TOMLDecodeError as error:
        raise GoldentoolError(f"{path} is not valid TOML: {error}. Mend it.") from error
    except GoldentoolError as error:
        raise GoldentoolError(f"{path}: {error}") from error


def _scope(entry: Mapping[str, Any]) -> Selection:
    return Selection(**{key: entry[key] for key in _SCOPE if key in entry})


def _settings(rule: Mapping[str, Any]) -> dict[str, Any]:
    settings = {key: value for key, value in rule.items() if key not in _SCOPE}
    for key, value in settings.items():
        if isinstance(value, float) and not math.isfinite(value):
            raise GoldentoolError(f"`{key}` is {value}. Give a finite number.")
    if "window" in settings:
        first, last = settings["window"] = tuple(map(int, settings["window"]))
        if first > last:
            raise GoldentoolError(f"`window` ends at {last}, before {first}. Swap the two.")
    return settings


def _name(place: Place) -> str:
    words = [f"entry {key + 1}" if isinstance(key, int) else f"`{key}`" for key in place]
    return " of ".join(reversed(words)) or "The config"
