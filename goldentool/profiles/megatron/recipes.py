"""Megatron-LM's recipes, which list the jobs of its CI."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from goldentool.formats.yamltext import load_yaml
from goldentool.profiles.matrix import MatrixJob
from goldentool.profiles.megatron.naming import golden_of_job

RECIPES = "tests/test_utils/recipes"
_QUARANTINE = ("broken", "disabled", "deprecated", "flaky")


def parse_recipe(path: str, raw: bytes) -> Iterator[MatrixJob]:
    recipe = load_yaml(raw)
    spec = next(iter(_mappings(recipe.get("spec"))), {})
    group = "/".join(_names(spec.get("model")))
    for entry in _mappings(recipe.get("products")):
        for variant in _mappings(entry.get("products")):
            scopes = _names(variant.get("scope")) or [""]
            active = not all(map(_is_quarantined, scopes))
            for case, env, platform in product(
                _names(entry.get("test_case")),
                _names(variant.get("environment")),
                _names(variant.get("platforms") or spec.get("platforms")),
            ):
                yield MatrixJob(
                    group, case, env, platform, golden_of_job(env, platform), active, path
                )


def _is_quarantined(scope: str) -> bool:
    return any(word in scope for word in _QUARANTINE)


def _mappings(node: Any) -> list[Mapping[str, Any]]:
    return [item for item in (node if isinstance(node, list) else [node]) if isinstance(item, dict)]


def _names(node: Any) -> list[str]:
    return [item for item in (node if isinstance(node, list) else [node]) if isinstance(item, str)]
