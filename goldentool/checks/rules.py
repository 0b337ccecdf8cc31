"""Which rule judges each metric: CI's own, then the user's overrides."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from goldentool.formats import bridge, inference, serving
from goldentool.model.golden import Golden
from goldentool.model.identity import metric_matches
from goldentool.model.rule import CaseConfig, Rule, RuleOverride

DEFAULT_GATED = ("lm loss", "num-zeros")
OUTPUTS = (*inference.OUTPUTS, "routing_indices")

_LOSS = Rule(direction="lower", has_exact=True)
_MEMORY = Rule(direction="lower", unit="bytes")
_PRETRAINING = {
    "num-zeros": Rule(tolerance=0.20, has_exact=True),
    "mem-allocated-bytes": _MEMORY,
    "mem-max-allocated-bytes": _MEMORY,
    "iteration-time": Rule("window", direction="lower", unit="s"),
}
_RL_MEMORY = Rule("peak", 0.10, direction="lower", one_sided=True, skip=1, unit="bytes")
_RL = {
    "iteration-time": Rule("median", 0.15, direction="lower", unit="s"),
    "mem-allocated-bytes": _RL_MEMORY,
    "mem-max-allocated-bytes": _RL_MEMORY,
    "lm-loss": Rule("each", 0.01, zero_below=1e-6, direction="lower"),
}
_INFERENCE = {
    "throughput": Rule(
        "median", 0.10, 0.20, upper_exclusive=True, direction="higher", skip=1, unit="tok/s"
    ),
    "mem-max-allocated-bytes": Rule("median", direction="lower", skip=1, unit="bytes"),
    "logprobs": Rule("each", 0.0, absolute_tolerance=0.001),
}
_BRIDGE = {
    "lm loss": Rule("convergence", direction="lower", skip_fraction=0.2, gated=True),
    "GPU utilization": Rule(
        "mean", direction="higher", skip=1, skip_fraction=0.7, gated=True, unit="TFLOP/s/GPU"
    ),
    "elapsed time per iteration (ms)": Rule(
        "mean", direction="lower", skip=1, skip_fraction=0.7, unit="ms"
    ),
    **dict.fromkeys(bridge.MEMORY, Rule("mean", direction="lower", gated=True, unit="GB")),
}


class Rulebook:
    """The rules of one test, for one golden."""

    def __init__(
        self, golden: Golden, config: CaseConfig, overrides: Sequence[RuleOverride] = ()
    ) -> None:
        self.config = config
        self._golden = golden
        self._overrides = overrides
        is_rl = golden.format == "series" and config.mode == "rl"
        self.mode = "rl" if is_rl else golden.format
        self.names = (*golden.metrics, *(o for o in OUTPUTS if has_output(golden, o)))
        self._listed = self._listed_by_ci()
        self._rules: dict[str, Rule] = {}

    def __getitem__(self, name: str) -> Rule:
        if name not in self._rules:
            rule = self._ci_rule(name)
            roles = {"bytes": "memory", "GB": "memory", "s": "time", "ms": "time"}
            role: Any = roles.get(rule.unit, "throughput" if rule.unit else "other")
            role = "loss" if "loss" in name else "count" if name == "num-zeros" else role
            rule = replace(rule, role=role)
            for override in self._overrides:
                if any(metric_matches(name, pattern) for pattern in override.metric):
                    rule = replace(rule, **override.settings)
            self._rules[name] = rule
        return self._rules[name]

    @property
    def absent(self) -> list[str]:
        """Gated metrics that the golden does not have."""
        named = [
            pattern
            for override in self._overrides
            if override.settings.get("gated")
            for pattern in override.metric
            if not set(pattern) & set("*?[")
        ]
        # Only these formats' CI insists on a listed metric; the others skip what is not there.
        wanted = [*(self._listed if self.mode in ("series", "rl") else ()), *named]
        return [
            name
            for name in dict.fromkeys(wanted)
            if name not in self.names
            and not (name in named and any(metric_matches(known, name) for known in self.names))
            and self[name].gated
        ]

    @property
    def unchecked(self) -> list[str]:
        """Metrics that the test's config lists, but that CI never looks at."""
        listed = self.config.metrics or ()
        if self.mode == "rl":
            return [name for name in listed if name not in _RL]
        return [name for name in listed if self.mode == "inference" and name not in self.names]

    def _listed_by_ci(self) -> tuple[str, ...]:
        if self.config.metrics is not None:
            return self.config.metrics
        if self.mode == "serving":
            return serving.METRICS
        if self.config.present and self.mode != "table":
            return DEFAULT_GATED
        # Without a config, gate what the file offers, so that nothing passes unchecked.
        usual = [
            name
            for name in self.names
            if name in (*DEFAULT_GATED, *inference.OUTPUTS)
            or (self.mode == "table" and "loss" in name.lower())
        ]
        return tuple(usual or self.names)

    def _ci_rule(self, name: str) -> Rule:
        config, listed = self.config, name in self._listed
        if self.mode == "series":
            return _pretraining_rule(name, listed, config.deterministic)
        if self.mode == "rl":
            rule = _RL.get(name, Rule("each"))
            skip = config.throughput_start if rule.method == "median" else rule.skip
            return replace(rule, gated=listed and name in _RL, required=True, skip=skip)
        if self.mode == "inference":
            known = name in _INFERENCE or name in OUTPUTS
            return replace(_INFERENCE.get(name, Rule("each", 0.0)), gated=listed and known)
        if self.mode == "bridge":
            return _BRIDGE.get(name, Rule("each"))
        if self.mode == "serving":
            metric = name.rpartition("/")[2]
            rule = Rule("mean", config.tolerance, gated=metric in self._listed)
            if "throughput" in metric:
                upper = config.upper_tolerance
                return replace(rule, upper_tolerance=upper, direction="higher", unit="tok/s")
            if metric in serving.METRICS:
                return replace(rule, direction="lower", one_sided=True, unit="ms")
            return rule
        exact = self._golden.exact_by_default
        rule = Rule("each", gated=listed, has_exact=exact, exact=exact)
        return replace(rule, direction="lower") if "loss" in name.lower() else rule


def has_output(golden: Golden, output: str) -> bool:
    return any(request.get(output) is not None for request in golden.requests.values())


@lru_cache(maxsize=256)
def _pretraining_rule(name: str, gated: bool, deterministic: bool) -> Rule:
    rule = _PRETRAINING.get(name, _LOSS if name.endswith("loss") else Rule())
    return replace(rule, gated=gated, exact=rule.has_exact and deterministic)
