"""Sections of Markdown that several commands share."""

from collections.abc import Callable, Iterator, Sequence

from goldentool.model import summaries, units
from goldentool.model.attention import condensed
from goldentool.model.finding import Finding
from goldentool.model.report import Report, Result
from goldentool.model.words import count, listing
from goldentool.render import overview, phrases
from goldentool.render.budget import Section, Weight
from goldentool.render.escape import code, prose, row, table_head

FEW = 5
"""So many results are shown one by one. More are summed up."""
MOST_UNFOLDED = 10
_MOST_FINDINGS = 6
_MOST_MOVES = 12


def usual(report: Report, results: list[Result]) -> list[Section]:
    return [*attention(results), everything(report, results)]


def concerns_entry(result: Result, tag: str = "") -> str | None:
    if not result.own_concerns:
        return None
    return "\n".join([f"- {tag}{code(result.title)}", *finding_lines(result, result.own_concerns)])


def attention(
    results: Sequence[Result],
    entry: Callable[[Result], str | None] = concerns_entry,
    has_failed: Callable[[Result], bool] = lambda result: False,
) -> Iterator[Section]:
    """`entry` words a result, or gives None to pass over it. Failures rank with errors."""
    shown = Section("Needs attention")
    siblings = Section("Goldens whose other GPUs or environments were not refreshed", folded=True)
    urgent = 0
    for result in results:
        for item in phrases.about_siblings(result):
            siblings.add("warning", f"- {code(result.title)}: {prose(item.message)}")
        if text := entry(result):
            is_urgent = has_failed(result) or overview.state(result) in ("error", "allowed")
            urgent += is_urgent
            shown.add("error" if is_urgent else "warning", text)
    shown.most_unfolded = max(urgent, MOST_UNFOLDED)
    yield from (shown, siblings)


def verdict_tag(result: Result) -> str:
    return f"**{phrases.label(result)}** {prose(phrases.not_compared(result))}".rstrip() + " "


def finding_lines(result: Result, findings: Sequence[Finding]) -> Iterator[str]:
    merged = condensed(result, findings)
    for item in merged[:_MOST_FINDINGS]:
        at = f" (line {item.line})" if item.line and item.file == result.golden else ""
        yield f"  - {phrases.severity(item)} {code(item.code)}{at}: {prose(phrases.message(item))}"
    if rest := merged[_MOST_FINDINGS:]:
        codes = listing(dict.fromkeys(code(item.code) for item in rest))
        yield f"  - And {len(rest):,} more: {codes}."
    if result.config_changes:
        yield f"  - {prose(phrases.config_changes(result))}"


def by_metric(results: Sequence[Result]) -> Section:
    head, note = table_head(summaries.BY_METRIC), f"\n{summaries.BY_METRIC_NOTE}"
    section = Section("By metric", head, note, most_unfolded=8)
    for index, (name, *cells) in enumerate(summaries.by_metric(results)):
        section.add("summary" if index < 8 else "figure", row((code(name), *cells)))
    return section


def new_goldens(results: Sequence[Result]) -> Section:
    section = Section("New goldens", most_unfolded=FEW)
    for result in results:
        if result.outline:
            outline = prose(summaries.outline_text(result.outline))
            section.add("figure", f"- {code(result.title)}: {outline}")
    return section


def changes(
    report: Report, results: list[Result], urgent: list[Section], outcome: Callable[[Result], str]
) -> list[Section]:
    """A few goldens get a row each. Many are summed up by metric, above what needs attention."""
    if len(results) <= FEW:
        return [*urgent, everything(report, results, folded=False, outcome=outcome)]
    rows = everything(report, results, outcome=outcome)
    return [by_metric(results), *urgent, new_goldens(results), rows]


def everything(
    report: Report,
    results: Sequence[Result],
    *,
    folded: bool = True,
    outcome: Callable[[Result], str] = phrases.outcome,
) -> Section:
    title = f"All {count(len(results), 'golden')}" if len(results) > 1 else "The golden"
    if report.not_in_run:
        title += f"; {len(report.not_in_run):,} more not in the run"
    section = Section(title, table_head(("Golden", "Result", "Change in level")), folded=folded)
    weight: Weight = "detail" if folded else "figure"
    for result in results:
        state = [outcome(result), prose(phrases.not_compared(result))]
        facts = [" ".join(state).rstrip(), result.coverage]
        facts += [code(result.last_changed)] if result.last_changed else []
        facts += [code(item.code) for item in result.findings]
        described = ", ".join(dict.fromkeys(filter(None, facts)))
        section.add(weight, row((code(result.title), described, _levels(result))))
    return section


def _levels(result: Result) -> str:
    if result.outline:
        return prose(summaries.outline_text(result.outline))
    moves = []
    for metric in sorted(result.metrics, key=lambda metric: not metric.gated):
        if metric.compared and metric.compared.what == "mean" and metric.gated:
            moves.append(f"{code(metric.name)} {prose(phrases.brief(metric))}")
        elif metric.differs and metric.change is None:
            moves.append(f"{code(metric.name)} differs")
        elif metric.differs and metric.change != 0:
            moves.append(f"{code(metric.name)} {units.percent(metric.change, signed=True)}")
    if len(moves) > _MOST_MOVES:
        return listing(moves, _MOST_MOVES)
    return ", ".join(moves)
