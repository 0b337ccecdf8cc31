"""One conclusion for each failing test, by the first rule that fits."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from goldentool.checks.outputs import REQUESTS
from goldentool.model.finding import NO_GOLDEN_CODES, Finding
from goldentool.model.report import Diagnosis, Group, Result
from goldentool.model.words import quoted

LEAST_GROUP = 3
_REFRESH = "Refresh the golden."


@dataclass(frozen=True)
class _Rule:
    kind: str
    conclusion: str
    next_step: str
    evidence: Callable[[Result], list[Finding]]
    refresh: bool = False


def _any(*codes: str) -> Callable[[Result], list[Finding]]:
    """Fits when a finding has one of these codes, and the old golden did not have it."""
    return lambda result: [f for f in result.findings if f.code in codes and not f.inherited]


def _errors(*codes: str) -> Callable[[Result], list[Finding]]:
    return lambda result: [f for f in _any(*codes)(result) if f.severity == "error"]


def _explains_all(code: str) -> Callable[[Result], list[Finding]]:
    """Fits when findings with this code, and no warning, cover each metric past tolerance."""

    def evidence(result: Result) -> list[Finding]:
        past = {m.name for m in result.metrics if m.fails_test and not m.within_tolerance}
        found = [item for item in _any(code)(result) if item.metric in past]
        doubted = {item.metric for item in _any("large-shift")(result)}
        return found if past <= {item.metric for item in found} - doubted else []

    return evidence


def _last_digits(code: str) -> Callable[[Result], list[Finding]]:
    def evidence(result: Result) -> list[Finding]:
        failures = [metric for metric in result.metrics if metric.fails_test]
        return _any(code)(result) if all(m.within_tolerance for m in failures) else []

    return evidence


def _unusable_run(result: Result) -> list[Finding]:
    found = _errors(*NO_GOLDEN_CODES, "unmatched")(result)
    return [item for item in found if item.file != result.golden or item.file == result.run]


def _in_golden(*codes: str) -> Callable[[Result], list[Finding]]:
    """Fits when the golden has such a defect, and the run does not."""
    return lambda result: [
        f for f in result.findings if f.code in codes and f.file == result.golden
    ]


def _shared_config_defect(result: Result) -> list[Finding]:
    absent = {m.name for m in result.metrics if m.fails_test and m.golden_level is None}
    found = [item for item in result.findings if item.code == "config-mismatch" and item.inherited]
    return [item for item in found if item.step is None and (item.metric or REQUESTS) in absent]


def _unusable_golden(result: Result) -> list[Finding]:
    """Quirks such as a byte-order mark are only warnings here, since the values can be read."""
    return [item for item in _in_golden(*NO_GOLDEN_CODES)(result) if item.blocks]


def _other_steps(result: Result) -> list[Finding]:
    """Every point that both sides have is within tolerance, so only absent steps fail."""
    failures = [metric for metric in result.metrics if metric.fails_test]
    agree = all((metric.max_deviation or 0.0) <= (metric.tolerance or 0.0) for metric in failures)
    stepped = all(metric.tolerance is not None for metric in failures)
    return _any("shape-mismatch")(result) if agree and stepped else []


def _outputs(result: Result) -> list[Finding]:
    outputs = {m.name for m in result.metrics if m.fails_test and m.tolerance is None}
    return [f for f in _any("large-shift")(result) if f.metric in outputs]


RULES = (
    _Rule(
        "crashed",
        "The run crashed, so there is nothing to compare or record.",
        "Mend the cause and rerun.",
        _any("crashed"),
    ),
    _Rule(
        "unusable-run",
        "The run's file cannot be used.",
        "Mend that, or rerun.",
        _unusable_run,
    ),
    _Rule("unusable-golden", "The golden itself is unusable.", _REFRESH, _unusable_golden, True),
    _Rule("cut-short", "The run was cut short.", "Rerun it; do not refresh.", _any("truncated")),
    _Rule(
        "non-finite",
        "The run diverged or stopped logging.",
        "Find the cause and rerun; do not refresh.",
        _errors("non-finite"),
    ),
    _Rule(
        "resume-mismatch",
        "The resumed half does not reproduce the first.",
        "Mend checkpoint resume; a refresh will not help.",
        _any("resume-mismatch"),
    ),
    _Rule(
        "intermittent",
        "The failure is intermittent.",
        "A refresh will not cure it; measure the noise and adjust the rule.",
        _any("intermittent"),
    ),
    _Rule("regressed", "The run regressed.", "Find the cause; do not refresh.", _any("regression")),
    _Rule(
        "outdated-golden",
        "The golden does not fit the test's config, and the run does.",
        _REFRESH,
        _in_golden("config-mismatch"),
        True,
    ),
    _Rule(
        "nothing-to-gate",
        "The test's config asks for a metric that neither golden nor run has.",
        "Correct METRICS; a refresh will not help.",
        _shared_config_defect,
    ),
    _Rule(
        "metric-missing",
        "A metric that CI needs is missing from the run.",
        "Restore its logging, or change METRICS.",
        lambda r: _any("metric-dropped")(r) if _lacks_metric(r) else [],
    ),
    _Rule(
        "config-mismatch",
        "The run does not fit the test's config.",
        "Check that the run and the checkout have the same config.",
        _errors("config-mismatch"),
    ),
    _Rule(
        "warmup-window",
        "Timing differs only in warm-up, where CI's window lies: no regression.",
        "Rerun, or move the window; a refresh will not cure it.",
        _explains_all("warmup-window"),
    ),
    _Rule(
        "localized",
        "Only one stretch of steps differs, for the better: no regression.",
        "Rerun; refresh only if the stretch comes back.",
        _explains_all("localized"),
    ),
    _Rule("improved", "The run improved.", _REFRESH, _explains_all("improvement"), True),
    _Rule(
        "numeric-drift",
        "The golden is stale: the numerics drifted, within tolerance.",
        _REFRESH,
        _last_digits("numeric-drift"),
        True,
    ),
    _Rule(
        "precision-only",
        "The golden is stale by precision alone.",
        _REFRESH,
        _last_digits("precision-only"),
        True,
    ),
    _Rule(
        "gaps",
        "The run lacks some steps, and agrees at the others.",
        "Find where they were lost, and rerun.",
        lambda result: [item for item in _other_steps(result) if item.step is not None],
    ),
    _Rule(
        "other-steps",
        "The run records other steps than the golden, and agrees where both have one.",
        "Refresh the golden if the test's length or interval changed on purpose.",
        _other_steps,
        True,
    ),
    _Rule(
        "outputs-changed",
        "The generated output changed.",
        "Read the output; refresh if the change is meant.",
        _outputs,
    ),
    _Rule(
        "stretch",
        "One stretch of steps differs, and not for the better; the level holds.",
        "Look at what happens in those steps before you refresh.",
        _any("localized"),
    ),
)


def diagnose(result: Result) -> Diagnosis | None:
    if result.status not in ("fail", "error"):
        return None
    for rule in RULES:
        if evidence := rule.evidence(result):
            blocked = any(f.blocks and f.file != result.golden for f in result.findings)
            refresh = rule.refresh and not blocked
            next_step = rule.next_step if refresh == rule.refresh else "Resolve its errors first."
            return Diagnosis(rule.kind, rule.conclusion, evidence[0].message, next_step, refresh)
    names = quoted(metric.name for metric in result.metrics if metric.fails_test)
    return Diagnosis(
        "unexplained",
        "No rule explains this failure.",
        f"It fails on {names or 'a check'}, but no gated level is worse past its tolerance.",
        "Look at the curves, or rerun to see whether it repeats.",
    )


def group_failures(results: Iterable[Result]) -> tuple[Group, ...]:
    """Say once what many tests share, as after a container upgrade."""
    alike: dict[tuple[str, str, str], list[Result]] = {}
    for result in results:
        if (found := result.diagnosis) and result.red:
            alike.setdefault((found.kind, found.conclusion, found.next_step), []).append(result)
    return tuple(
        Group(
            *key,
            tuple(result.golden for result in members),
            dict(Counter(result.gpu or "unnamed" for result in members).most_common()),
        )
        for key, members in sorted(alike.items(), key=lambda item: -len(item[1]))
        if len(members) >= LEAST_GROUP
    )


def _lacks_metric(result: Result) -> bool:
    return any(check.kind == "present" for metric in result.metrics for check in metric.checks)
