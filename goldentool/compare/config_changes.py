"""What differs between two versions of a test's config."""

from collections.abc import Mapping
from typing import Any

from goldentool.model.report import ConfigChange
from goldentool.model.rule import CaseConfig
from goldentool.model.words import clip


def config_changes(old: CaseConfig, new: CaseConfig) -> tuple[ConfigChange, ...]:
    if not (old.present and new.present) or old.settings is new.settings:
        return ()
    before, after = _flattened(old.settings), _flattened(new.settings)
    return tuple(
        ConfigChange(key, before.get(key), after.get(key))
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    )


def _flattened(settings: Mapping[str, Any]) -> dict[str, str]:
    flat = {}
    for key, value in settings.items():
        members = value.items() if isinstance(value, dict) else [("", value)]
        for name, member in members:
            items = member if isinstance(member, list) else [member]
            shown = ", ".join(item if isinstance(item, str) else "..." for item in items)
            flat[f"{key} {name}".strip()] = clip(shown, 200) or "empty"
    return flat
