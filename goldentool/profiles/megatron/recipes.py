"""Megatron-LM's recipes, which list the jobs of its CI."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from goldentool.formats.yamltext import load_yaml
from goldentool.profiles.matrix import MatrixJob
from goldentool.profiles.megatron.naming import golden_of_job

RECIPES = "tests/test_utils/recipes"
_QUARANTINE = ("broken", "disabled", "deprecated", "flaky")
_WORD = re.compile(r"[\w.-]+")
_VARIANT_KEY = re.compile(r"\b(environment|platforms):")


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


def idle_mentions(path: str, raw: bytes) -> Iterator[str]:
    """The words in comments, and each test that has a commented-out variant or gets no job."""
    with_job = {job.case for job in parse_recipe(path, raw)}
    cases: list[str] = []
    for line in raw.decode(errors="replace").splitlines():
        code, _, comment = line.partition("#")
        if "test_case" in line:
            cases = _WORD.findall(line.partition("test_case")[2])
        yield from _WORD.findall(comment)
        yield from (word for word in _WORD.findall(code) if word not in with_job)
        if _VARIANT_KEY.search(comment) and not code.strip():
            yield from cases


def _is_quarantined(scope: str) -> bool:
    return any(word in scope for word in _QUARANTINE)


def _mappings(node: Any) -> list[Mapping[str, Any]]:
    return [item for item in (node if isinstance(node, list) else [node]) if isinstance(item, dict)]


def _names(node: Any) -> list[str]:
    return [item for item in (node if isinstance(node, list) else [node]) if isinstance(item, str)]
