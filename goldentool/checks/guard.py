"""Everything there is to say about replacing a golden with a run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import permutations

from goldentool.checks.defects import defects, excuse_inherited, non_finite
from goldentool.checks.shape import shape_findings
from goldentool.checks.shifts import shift_findings
from goldentool.checks.verdict import Verdict, judge
from goldentool.model.finding import Finding, finding
from goldentool.model.golden import Golden
from goldentool.model.units import percent
from goldentool.model.words import quote, quoted
from goldentool.profiles.rulebook import Rulebook


def soundness(
    new: Golden, rules: Rulebook, old: Golden | None = None, old_rules: Rulebook | None = None
) -> list[Finding]:
    """The defects of a golden. Those that the old one already had are notes."""
    found = defects(new, rules)
    if found and old is not None and old_rules is not None:
        found = excuse_inherited(found, defects(old, old_rules))
    return [*found, *non_finite(new, rules, old)]


def refresh_findings(verdict: Verdict) -> list[Finding]:
    if verdict.run.is_empty or verdict.golden.is_empty:
        return []
    return [*shape_findings(verdict), *shift_findings(verdict), *_precision_downgrade(verdict)]


def disagreement(
    runs: Mapping[str, Golden], rules: Rulebook, counts: Callable[[str], bool]
) -> Iterator[Finding]:
    """Repeats must pass against each other, or whichever is recorded will fail again."""
    for (first, golden), (second, run) in permutations(runs.items(), 2):
        if failures := [m for m in judge(golden, run, rules).failures if counts(m.name)]:
            worst = max(failures, key=lambda metric: metric.max_deviation or 0.0)
            message = (
                f"The repeats disagree: with {quote(first)} as the golden, {quote(second)} fails "
                f"on {quote(worst.name)}, by up to {percent(worst.max_deviation)}. "
                "`goldentool noise` finds a rule that holds."
            )
            yield finding("runs-disagree", message, worst.name)
            return


def second_half(run: Golden, last_step: int | None) -> Golden:
    """The steps that a resumed run repeats."""
    half = (last_step or (run.longest.last_step if len(run.longest) else 0)) // 2
    metrics = {name: series.where(series.steps > half) for name, series in run.metrics.items()}
    return replace(run, metrics=metrics)


def resume_mismatch(verdict: Verdict) -> Finding:
    steps = [m.first_diverging_step for m in verdict.failures if m.first_diverging_step is not None]
    since = f" from step {min(steps)} on" if steps else ""
    message = (
        f"After resuming from its checkpoint, the run differs from its own first half{since}, "
        f"in {quoted(m.name for m in verdict.failures)}. No refresh cures that: mend the resume."
    )
    return finding("resume-mismatch", message)


def mixed_precision(golden: Golden, rules: Rulebook) -> Iterator[Finding]:
    rounded = [name for name, series in golden.metrics.items() if not series.full_precision]
    if rules.config.deterministic and 0 < len(rounded) < len(golden.metrics):
        message = (
            f"{quoted(rounded)} would stay rounded beside `full` metrics, which upstream's lint "
            "rejects in a deterministic test. Update the whole file instead."
        )
        yield finding("mixed-precision", message)


def _precision_downgrade(verdict: Verdict) -> Iterator[Finding]:
    names = [
        name
        for name, old in verdict.golden.metrics.items()
        if old.full_precision
        and name in verdict.names
        and (new := verdict.run.metrics.get(name)) is not None
        and not new.full_precision
    ]
    if names:
        message = (
            f"The golden has {quoted(names, 3)} at `full` precision, but the run's values are "
            "rounded. Take the run from the current extractor, or from TensorBoard."
        )
        yield finding("precision-downgrade", message, names[0])
