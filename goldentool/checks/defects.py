"""What a schema cannot say about one golden."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from goldentool.checks import outputs
from goldentool.formats.schema import number
from goldentool.model.finding import NO_GOLDEN_CODES, Finding, Severity, finding
from goldentool.model.golden import NO_POINTS, Golden, Series
from goldentool.model.words import quote, quoted, step_list
from goldentool.profiles.rulebook import Rulebook


def defects(golden: Golden, rules: Rulebook) -> list[Finding]:
    """Everything but non-finite values, which `non_finite` weighs against the old golden."""
    if golden.is_empty:
        return [finding("empty", "The file has no metric. Record a good run, or delete it.")]
    found = [*_headers(golden), *_absent(golden, rules), *_unchecked(rules)]
    found += _against_last_step(golden, rules)
    if golden.legacy:
        message = "The file has the old list form, which CI no longer reads. `update` replaces it."
        found.append(finding("legacy-format", message))
    return found


def excuse_inherited(found: Iterable[Finding], before: Iterable[Finding]) -> list[Finding]:
    """Turn the defects that the old golden had, to the same extent, into notes."""
    known = {(item.code, item.message) for item in before if item.code not in NO_GOLDEN_CODES}
    return [item.as_inherited() if (item.code, item.message) in known else item for item in found]


def non_finite(golden: Golden, rules: Rulebook, old: Golden | None = None) -> Iterator[Finding]:
    for name, series in golden.metrics.items():
        if series.finite.all():
            continue
        before = old.metrics.get(name, NO_POINTS) if old else NO_POINTS
        steps = series.steps[~series.finite]
        new_steps = steps[np.isfinite(before.at(steps, missing=0.0))]
        shown = (new_steps if len(new_steps) else steps).tolist()
        where = "" if series.scalar else f" at {step_list(shown)}"
        if not len(new_steps):
            advice = "The old golden had the same gap, so CI checks nothing there."
        else:
            advice = "Record a complete run." if old is None else "That is new: rerun the test."
        message = f"{quote(name)} has no finite value{where}. {advice}"
        severity: Severity = "warning" if rules[name].role == "time" else "error"
        item = finding("non-finite", message, name, shown[0], severity=severity)
        yield item if len(new_steps) else item.as_inherited()
    if requests := _non_finite_requests(golden):
        message = f"The logprobs of request {quoted(requests)} are not all finite. Rerun the test."
        item = finding("non-finite", message, "logprobs")
        had = old is not None and set(requests) <= set(_non_finite_requests(old))
        yield item.as_inherited() if had else item


def lacking_full_precision(golden: Golden, rules: Rulebook) -> list[str]:
    """The metrics for which upstream's lint would want the `full` marker."""
    if not rules.marks_precision or not rules.config.deterministic or rules.config.skipped:
        return []
    return [name for name, series in golden.metrics.items() if not series.full_precision]


def legacy_precision(names: list[str]) -> Finding:
    message = (
        f"The test is deterministic, but {quoted(names, 3)} lack the `full` precision marker. "
        "Refresh the golden from a new run."
    )
    return finding("legacy-precision", message, names[0])


def _non_finite_requests(golden: Golden) -> list[str]:
    return [
        request
        for request, generated in golden.requests.items()
        if not all(math.isfinite(number(value)) for value in generated.get("logprobs") or ())
    ]


def _headers(golden: Golden) -> Iterator[Finding]:
    for name, series in golden.metrics.items():
        if not golden.legacy and (problems := _header_problems(series)):
            message = f"In {quote(name)}, {' and '.join(problems)}. Correct the header."
            yield finding("header-mismatch", message, name)


def _header_problems(series: Series) -> list[str]:
    if series.header is None or not len(series):
        return []
    header, first, last = series.header, int(series.steps[0]), series.last_step
    problems = []
    if header.start != first:
        problems.append(f"start_step is {header.start} but the first step is {first}")
    if header.end != last:
        problems.append(f"end_step is {header.end} but the last step is {last}")
    every_step = header.interval == 1 and last - first + 1 == len(series)
    if not every_step and (interval := series.interval) not in (None, header.interval):
        problems.append(f"step_interval is {header.interval} but the steps are {interval} apart")
    return problems


def _absent(golden: Golden, rules: Rulebook) -> Iterator[Finding]:
    if rules.config.skipped:
        return
    blank = [name for name, s in golden.metrics.items() if rules[name].gated and not s.finite.any()]
    for name in (*rules.absent, *blank):
        message = (
            f"{quote(name)} is gated, but the file has no value for it. "
            f"Record a run that has it, or take it out of {rules.gate_setting}."
        )
        yield finding("config-mismatch", message, name)
    if golden.requests and (requests := outputs.unjudged_requests(golden, rules)):
        message = (
            f"No gated metric applies to request {quoted(requests)}, so CI fails. "
            f"Set {rules.gate_setting}."
        )
        yield finding("config-mismatch", message)


def _unchecked(rules: Rulebook) -> Iterator[Finding]:
    if rules.config.skipped or not (names := rules.unchecked):
        return
    message = (
        f"{rules.gate_setting} lists {quoted(names)}, but {rules.why_unchecked}, so it is never "
        f"checked. Correct {rules.gate_setting}."
    )
    yield finding("unchecked-metric", message)


def _against_last_step(golden: Golden, rules: Rulebook) -> Iterator[Finding]:
    last, longest = rules.config.last_step, golden.longest
    if last is None or not len(longest):
        return
    if longest.last_step > last:
        for name, series in golden.metrics.items():
            past = series.steps[series.finite & (series.steps > last)]
            if len(past):
                message = (
                    f"The values run to step {past[-1]}, but the test stops at {last}. "
                    "They come from another config; record a run of this one."
                )
                yield finding("config-mismatch", message, name, int(past[0]))
                return
    elif not (golden.legacy or rules.config.skipped or reaches(longest, last)):
        message = (
            f"The values stop at step {longest.last_step}, but the test runs to {last}. "
            "Record a complete run."
        )
        yield finding("config-mismatch", message, severity="warning")


def reaches(series: Series, step: int, interval: int | None = None) -> bool:
    """Whether the series' next step would lie past the given one."""
    return series.last_step >= step or series.last_step + (series.interval or interval or 1) > step
