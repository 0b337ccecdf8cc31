"""Whether a run saw other data, another order or another seed than its golden."""

from collections.abc import Iterator
from dataclasses import replace

from goldentool.checks.divergence import SAME_BATCHES, batch_likeness
from goldentool.checks.gaps import main_loss
from goldentool.checks.verdict import Verdict
from goldentool.model.finding import Finding, finding
from goldentool.model.report import Result
from goldentool.model.words import quote

_UNEXPLAINED = " Find what changed them before you refresh."


def inputs_changed(verdict: Verdict) -> Iterator[Finding]:
    """Each batch leaves its own bump in the loss, and other numerics keep those bumps."""
    name = main_loss(verdict.golden, verdict.rules)
    if name not in verdict.names or name not in verdict.run.metrics:
        return
    if not any(metric.name == name and metric.max_deviation for metric in verdict.metrics):
        return
    likeness = batch_likeness(verdict.golden.metrics[name], verdict.run.metrics[name])
    if likeness is not None and likeness < SAME_BATCHES:
        message = (
            f"The step-to-step changes of {quote(name)} do not follow the golden's (correlation "
            f"{likeness:.2f}), as with other data, another order or another seed."
        )
        yield finding("inputs-changed", message + _UNEXPLAINED, name)


def explained_by(result: Result, config_change: str) -> Result:
    """Once the test's config shows why the inputs changed, that is no longer a concern."""

    def explained(item: Finding) -> Finding:
        fact = item.message.removesuffix(_UNEXPLAINED)
        cause = f"Its config changed since the golden was recorded: {config_change}."
        return replace(item, message=f"{fact} {cause}").as_note()

    findings = [explained(f) if f.code == "inputs-changed" else f for f in result.findings]
    return replace(result, findings=()).with_findings(*findings)
