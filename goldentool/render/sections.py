"""Sections of Markdown that several commands share."""

from collections.abc import Iterator

from goldentool.model import units
from goldentool.model.report import Report, Result
from goldentool.model.words import count
from goldentool.render import escape, phrases, tables
from goldentool.render.budget import Section
from goldentool.render.escape import code, prose, row, table_head

_MOST_UNFOLDED = 10


def attention(
    report: Report, results: list[Result], *, labelled: bool = False, verdicts: bool = False
) -> Iterator[Section]:
    groups = Section("### Failing in the same way\n")
    for group in report.groups:
        by_gpu = ", ".join(f"{code(gpu)}: {number}" for gpu, number in group.by_gpu.items())
        advice = prose(f"{group.conclusion} {group.next_step}")
        groups.add("error", f"- **{count(len(group.goldens), 'test')}** ({by_gpu}). {advice}")
    yield groups

    grouped = {golden for group in report.groups for golden in group.goldens}
    shown, folded = Section("### Needs attention\n"), Section.folded("More warnings")
    siblings = Section.folded("Goldens whose other GPUs or environments were not refreshed")
    unfolded = 0
    for result in results:
        is_red = verdicts and result.red
        concerns = result.own_concerns
        for item in result.concerns:
            if item.code == phrases.SIBLING:
                left = prose(item.message.partition(". ")[0])
                siblings.add("warning", f"- {code(result.title)}: {left}.")
        if not concerns and not (is_red and result.golden not in grouped):
            continue
        urgent = is_red or result.blocked
        unfolded += not urgent
        if not urgent and unfolded > _MOST_UNFOLDED:
            folded.add("warning", f"- {code(result.title)}: {prose(phrases.gist(result))}")
            continue
        tag = f"**{phrases.label(result)}** " if labelled else ""
        lines = [f"- {tag}{code(result.title)}"]
        if is_red and result.diagnosis and result.golden not in grouped:
            lines[0] += f": {prose(f'{result.diagnosis.conclusion} {result.diagnosis.next_step}')}"
            if result.diagnosis.evidence not in [item.message for item in concerns]:
                lines.append(f"  - Evidence: {prose(result.diagnosis.evidence)}")
        lesser: list[str] = []
        for item in concerns:
            at = f" (line {item.line})" if item.line and item.file == result.golden else ""
            kind = f"{phrases.severity(item)} {code(item.code)}{at}"
            line = f"  - {kind}: {prose(phrases.message(item))}"
            (lines if item.blocks or not urgent else lesser).append(line)
        if result.config_changes:
            lesser.append(f"  - Its config changed too: {prose(phrases.config_changes(result))}.")
        shown.add("error" if urgent else "warning", "\n".join(lines))
        if lesser:
            shown.add("warning", "\n".join(lesser))
    absent = Section("### Jobs without a result\n")
    for job in report.absent_jobs:
        absent.add("warning", f"- {code(job.job)}: {prose(job.reason)}")
    yield from (shown, folded, siblings, absent)


def next_steps(report: Report) -> Iterator[Section]:
    notes = Section()
    for notice in report.notices:
        notes.add("warning", f"- Note: {prose(notice)}")
    yield notes
    for text, language in ((report.proposed_config, "toml"), (report.proposed_hook, "yaml")):
        if text:
            yield Section("Proposed:\n").add("essential", escape.block(text, language))
    if report.next_command:
        yield Section("Next:\n").add("essential", escape.block(report.next_command, "sh"))


def everything(report: Report, results: list[Result]) -> Section:
    lacking = f"; {len(report.not_in_run):,} more are not in the run" if report.not_in_run else ""
    summary = f"All {count(len(results), 'golden')}{lacking}"
    section = Section.folded(summary, table_head(("Golden", "Result", "Change in level")))
    for result in results:
        outcome = phrases.CHANGES[result.change] if result.change else phrases.label(result).lower()
        notes = [code(item.code) for item in result.findings if item.severity == "note"]
        state = filter(
            None, (outcome, result.coverage, result.last_changed and code(result.last_changed))
        )
        moves = []
        for metric in result.metrics:
            if metric.compared and metric.compared.what == "mean" and metric.gated:
                moves.append(f"{code(metric.name)} {prose(phrases.brief(metric))}")
            elif metric.differs and metric.change != 0:
                moves.append(f"{code(metric.name)} {units.percent(metric.change, signed=True)}")
        described = ", ".join(dict.fromkeys((*state, *notes)))
        section.add("detail", row((code(result.title), described, ", ".join(moves))))
    return section


def by_metric(results: list[Result]) -> Section:
    note = "Worse and better count levels that moved past tolerance."
    summary = Section(f"### By metric\n\n{table_head(tables.BY_METRIC)}", f"\n{note}")
    for name, *cells in tables.by_metric(results):
        summary.add("warning", row((code(name), *cells)))
    return summary


def usual(report: Report, results: list[Result]) -> list[Section]:
    return [*attention(report, results), *next_steps(report), everything(report, results)]
