"""The test matrix: which goldens CI uses."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from goldentool.formats.yamltext import load_yaml
from goldentool.model.identity import Identity

RECIPES = "tests/test_utils/recipes"
_QUARANTINE = ("broken", "disabled", "deprecated", "flaky")


@dataclass(frozen=True)
class Job:
    test: str
    env: str
    platform: str

    @classmethod
    def of(cls, identity: Identity) -> "Job":
        return cls(identity.test, identity.env or "", identity.platform or "")

    @property
    def golden(self) -> str:
        return f"{self.test}/golden_values_{self.env}_{self.platform}.json"


def parse_recipe(raw: bytes) -> Iterator[tuple[Job, bool]]:
    """Each job, and whether it is active rather than quarantined."""
    recipe = load_yaml(raw)
    spec = next(iter(_mappings(recipe.get("spec"))), {})
    for entry in _mappings(recipe.get("products")):
        for variant in _mappings(entry.get("products")):
            scopes = _names(variant.get("scope")) or [""]
            active = any(not any(word in scope for word in _QUARANTINE) for scope in scopes)
            for case, env, platform in product(
                _names(entry.get("test_case")),
                _names(variant.get("environment")),
                _names(variant.get("platforms") or spec.get("platforms")),
            ):
                yield Job("/".join([*_names(spec.get("model")), case]), env, platform), active


def merge_jobs(jobs: Iterable[tuple[Job, bool]]) -> dict[Job, bool]:
    matrix: dict[Job, bool] = {}
    for job, active in jobs:
        matrix[job] = matrix.get(job, False) or active
    return matrix


def _mappings(node: Any) -> list[Mapping[str, Any]]:
    return [item for item in (node if isinstance(node, list) else [node]) if isinstance(item, dict)]


def _names(node: Any) -> list[str]:
    return [item for item in (node if isinstance(node, list) else [node]) if isinstance(item, str)]
