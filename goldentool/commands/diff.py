"""Does this run match its goldens, and if not, why?"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from goldentool.checks.diagnosis import group_failures
from goldentool.checks.fleet import fleet_shifts
from goldentool.compare.against_runs import Assessor, Case
from goldentool.compare.next_command import Invocation, after_diff
from goldentool.compare.parallel import in_batches
from goldentool.compare.run_files import USUAL, Gathered, RunOptions, Runs, gather, run_names
from goldentool.model.errors import GoldentoolError
from goldentool.model.identity import metric_matches
from goldentool.model.progress import Progress, silent
from goldentool.model.report import Report, Result
from goldentool.model.selection import EVERYTHING, Selection
from goldentool.model.words import quote
from goldentool.suite.suite import PathLike, Suite, open_suite


def diff(
    runs: Runs,
    select: Selection = EVERYTHING,
    *,
    options: RunOptions = USUAL,
    strict: bool = False,
    with_curves: bool = False,
    root: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress = silent,
    workers: int = 1,
) -> Report:
    """Give CI's verdict on each file of the runs. Several runs of one test are repeats."""
    names = run_names(runs)
    if options.golden is not None and not Path(options.golden).exists():
        raise GoldentoolError(f"The golden {options.golden} does not exist. Check --golden.")
    with (
        open_suite(root, config, options.golden) as suite,
        gather(suite, names, select, options, progress) as gathered,
    ):
        assessor = Assessor(suite, select, with_curves=with_curves)
        results: list[Result] = []
        for done, batch in in_batches(assessor.batch, gathered.matches, workers):
            results += assessor.absorb(batch)
            progress("Comparing", done, len(gathered.matches))
        _require_a_comparison(results, assessor, select)
        report = run_report(suite, "diff", results, gathered, assessor)
        failed = any(result.red or (strict and result.blocked) for result in results)
        return replace(
            report,
            exit_code=int(failed),
            groups=group_failures(results),
            not_in_run=() if options.golden else _not_in_run(suite, select, results),
            next_command=after_diff(Invocation(names, select, options, root, config), results),
        )


def all_cases(
    assessor: Assessor, gathered: Gathered, select: Selection, progress: Progress
) -> Iterator[Case]:
    """One at a time, so that a large suite is never in memory at once."""
    results = []
    for done, match in enumerate(gathered.matches, 1):
        for case in assessor.cases(match):
            results.append(case.result)
            yield case
        progress("Comparing", done, len(gathered.matches))
    _require_a_comparison(results, assessor, select)


def _require_a_comparison(results: list[Result], assessor: Assessor, select: Selection) -> None:
    if all(result.status == "error" and result.has("unmatched") for result in results):
        nothing = "Nothing matched: the run has no file for the selected goldens. Check --gpu."
        raise GoldentoolError(
            "\n".join(result.findings[0].message for result in results) or nothing
        )
    if assessor.metrics_seen:
        select.require_metrics(assessor.metrics_seen)


def run_report(
    suite: Suite, command: str, results: list[Result], gathered: Gathered, assessor: Assessor
) -> Report:
    """What every command that reads runs has to say."""
    notices = [*gathered.notices, *assessor.staleness.notices]
    path = suite.config.path
    if path and any(suite.config.overrides(result.identity) for result in results):
        notices.append(f"Rules from {quote(suite.name(path))} apply.")
        notices += _mistyped_metrics(suite, results)
    sources = (replace(result.source, job=None) for result in results if result.source)
    return Report(
        command=command,
        results=tuple(results),
        absent_jobs=tuple(gathered.absent_jobs),
        sources=tuple(dict.fromkeys(sources)),
        notices=tuple(notices),
        shifts=fleet_shifts(results),
    )


def _mistyped_metrics(suite: Suite, results: list[Result]) -> Iterator[str]:
    """A rule may be for a metric that this run lacks, but one that is nearly right is a typo."""
    from difflib import get_close_matches

    names = {metric.name for result in results for metric in result.metrics}
    patterns = (pattern for scope, _ in suite.config.rules for pattern in scope.metric)
    for pattern in dict.fromkeys(patterns):
        near = get_close_matches(pattern, names, n=1, cutoff=0.85)
        if near and not any(metric_matches(name, pattern) for name in names):
            yield f"The rule for {quote(pattern)} matches no metric. Did you mean {quote(near[0])}?"


def _not_in_run(suite: Suite, select: Selection, results: list[Result]) -> tuple[str, ...]:
    seen = {result.golden for result in results}
    return tuple(p for p in suite.goldens if p not in seen and select.accepts(suite.identify(p)))
