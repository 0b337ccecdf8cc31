"""What a golden's file name says about it."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from goldentool.model.errors import GoldentoolError, suggestion
from goldentool.model.identity import Identity
from goldentool.model.words import quote

BASELINE = "baseline_values.json"
SERVING_RUN = "results.json"
SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".txt")

_GPU = r"(?:g[bh]\d{2,3}|[abhv]\d{2,3}s?|l40?s?|mi\d{3}[ax]?)"
_GPU_IN_NAME = re.compile(rf"(?:(?<![a-z0-9])|(?<=dgx))({_GPU})(?![a-z0-9])", re.IGNORECASE)
_DTYPE = r"(?:bf16|fp16|fp32|nvfp4|mxfp[48]|fp8(?:_[a-z]{2})?)"
_FIELDS = {
    "test": ".+?",  # Lazy, or `{test}_{gpu}_{dtype}` would read `fp8_cs` as GPU and dtype.
    "gpu": "[A-Za-z0-9]+",
    "platform": ".+?",
    "env": "[A-Za-z0-9]+",
    "dtype": _DTYPE + "|[A-Za-z0-9]+",
}
_MEGATRON = re.compile(
    r"golden_values(?:_(?P<env>dev|lts)(?=[_.]))?(?:_(?!2nd\.)(?P<platform>.+?))??"
    r"(?P<resumed>_2nd)?\.json"
)
_ANY_NAME = re.compile(
    rf"(?P<test>.+?)(?:[_-](?P<gpu>{_GPU}))?(?:[_-](?P<dtype>{_DTYPE}))?\.\w+", re.IGNORECASE
)
_BROWSER_COPY = re.compile(r"(?: ?\(\d+\)| - Copy| copy(?: \d+)?)+(?=\.\w+$)")


@dataclass(frozen=True)
class Naming:
    """Megatron-LM's names, or the config's `pattern`."""

    pattern: re.Pattern[str] | None = None

    @classmethod
    def from_template(cls, template: str | None) -> "Naming":
        if template is None:
            return cls()
        pieces = []
        for piece in re.split(r"(\{[^{}]*\}|\*)", template):
            field = piece[1:-1]
            if piece == "*":
                pieces.append(".*")
            elif not piece.startswith("{"):
                pieces.append(re.escape(piece))
            elif field not in _FIELDS:
                raise GoldentoolError(
                    f"`pattern` has no {quote(piece)}. {suggestion(field, _FIELDS)}"
                )
            elif template.count(piece) > 1:
                raise GoldentoolError(f"`pattern` has {quote(piece)} twice. Use * for one.")
            else:
                pieces.append(f"(?P<{field}>{_FIELDS[field]})")
        if "/" in template:
            raise GoldentoolError("`pattern` is for file names, not paths. Put folders in `root`.")
        return cls(re.compile("".join(pieces)))

    def is_golden(self, name: str) -> bool:
        if self.pattern is not None:
            return self.pattern.fullmatch(name) is not None
        return is_megatron_name(name)

    def names_test(self, name: str) -> bool:
        """Whether the name alone tells the test."""
        return "test" in self._fields(name)

    def identify(self, path: PurePosixPath) -> Identity:
        """The identity of a path below the root."""
        fields = self._fields(path.name)
        test = "/".join([*path.parent.parts, *filter(None, [fields.get("test")])])
        platform = fields.get("platform")
        gpu = fields.get("gpu") or (gpu_in(platform or "") or (platform if self.pattern else None))
        return Identity(
            test or ".",
            gpu.lower() if gpu else None,
            fields.get("env"),
            platform,
            fields.get("dtype"),
            "resumed" in fields,
        )

    def _fields(self, name: str) -> dict[str, str]:
        if name == BASELINE:
            return {}
        for pattern in (self.pattern, _MEGATRON, _ANY_NAME):
            if pattern and (match := pattern.fullmatch(name)):
                return {field: value for field, value in match.groupdict().items() if value}
        return {"test": name}


def is_megatron_name(name: str) -> bool:
    return name == BASELINE or (name.startswith("golden_values") and name.endswith(".json"))


def gpu_in(text: str) -> str | None:
    match = _GPU_IN_NAME.search(text)
    return match[1].lower() if match else None


def golden_name(run_name: str) -> str:
    """The name of the golden that a run's file stands for."""
    name = _BROWSER_COPY.sub("", run_name)
    if name.startswith("generations_") and name.endswith(".json"):
        return "golden_values_" + name.removeprefix("generations_")
    return BASELINE if name == SERVING_RUN else name


def first_half_name(name: str) -> str:
    return name.replace("_2nd.json", ".json")
