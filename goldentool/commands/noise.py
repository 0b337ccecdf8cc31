"""How much repeats of a test differ, and a rule that would hold."""

import json
from collections.abc import Iterator
from dataclasses import replace

from goldentool.checks.noise import LEAST_RUNS, measure_noise
from goldentool.compare.against_runs import Assessor, Case
from goldentool.compare.run_files import USUAL, RunOptions, Runs, gather, run_names
from goldentool.compare.run_report import all_cases, run_report
from goldentool.model.finding import Trait, finding
from goldentool.model.progress import Progress, silent
from goldentool.model.report import Report, Result
from goldentool.model.selection import EVERYTHING, Selection
from goldentool.model.words import count, printable
from goldentool.suite.opening import open_suite
from goldentool.suite.paths import PathLike


def noise(
    runs: Runs,
    select: Selection = EVERYTHING,
    *,
    options: RunOptions = USUAL,
    root: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress = silent,
) -> Report:
    """Measure repeats from one build against each other. `proposed_config` is TOML to paste."""
    with (
        open_suite(root, config, options.golden) as suite,
        gather(suite, run_names(runs), select, options, progress) as gathered,
    ):
        assessor = Assessor(suite, select)
        results = [_measure(case) for case in all_cases(assessor, gathered, select, progress)]
        report = run_report(suite, "noise", results, gathered, assessor)
    proposal = "\n".join(rule for result in results for rule in _rules(result))
    return replace(report, proposed_config=proposal or None)


def _measure(case: Case) -> Result:
    subject, golden = case.subject, case.subject.values(case.old)
    # A run that was cut short or diverged would pass its damage off as noise.
    runs = [
        run
        for judged in case.runs
        if (run := subject.values(judged.document)) is not None
        and not any(item.blocks and item.has(Trait.SPOILS_RUN) for item in judged.result.findings)
    ]
    found = [f for f in case.result.findings if f.blocks and f.file not in (None, subject.path)]
    if len(runs) < LEAST_RUNS:
        message = (
            f"Too few runs to tell: {count(len(runs), 'usable run')}, and a proposal needs "
            f"{LEAST_RUNS}. Repeat the job on the same commit."
        )
        found.append(finding("too-few-runs", message))
    measured = []
    if len(runs) > 1:
        rules = subject.rules(golden or runs[0])
        for name in filter(subject.select.accepts_metric, runs[0].metrics):
            if all(run.metrics.get(name) for run in runs):
                repeats = [run.metrics[name] for run in runs]
                old = golden.metrics.get(name) if golden else None
                measured.append(measure_noise(name, repeats, old, rules[name]))
    result = replace(case.result, findings=(), diagnosis=None, noise=tuple(measured))
    return result.with_findings(*found)


def _rules(result: Result) -> Iterator[str]:
    for measured in result.noise:
        if measured.tolerance is None:
            continue
        settings = {
            "test": printable(result.test),
            "gpu": result.gpu,
            "dtype": result.dtype,
            "metric": printable(measured.metric),
            "window": measured.window,
            "tolerance": measured.tolerance,
            "exact": measured.exact,
        }
        # For these values, JSON's spelling is TOML's.
        lines = (
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
            for key, value in settings.items()
            if value is not None
        )
        yield "[[rules]]\n" + "".join(lines)
