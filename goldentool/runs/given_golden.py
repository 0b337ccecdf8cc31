"""With `--golden`, find the one output in the run that is meant."""

from goldentool.model.errors import GoldentoolError
from goldentool.model.words import quoted
from goldentool.runs.entry import Entry, Output, raw_output
from goldentool.runs.locating import FolderIndex, latest_attempts
from goldentool.runs.match import Match
from goldentool.runs.named_tests import NameIndex
from goldentool.suite.paths import file_name
from goldentool.suite.suite import Suite


def match_given(suite: Suite, golden: str, entries: list[Entry]) -> list[Match]:
    identity, naming = suite.paths.identify(golden), suite.profile.naming
    entries = latest_attempts(entries, suite.profile)
    files = [entry for entry in entries if entry.kind == "file" and not entry.problem]
    events_and_logs = [entry for entry in entries if entry.kind != "file"]
    folders, names = FolderIndex([identity.test], suite.profile), NameIndex({}, suite.profile)

    # From the surest sign to the weakest.
    same_name = [entry for entry in files if naming.golden_name(entry.name) == file_name(golden)]
    same_test = [entry for entry in same_name if folders.locate(entry).tests]
    configured = [entry for entry in files if names.run_file_fields(entry) is not None]
    golden_like = [entry for entry in files if naming.is_golden(naming.golden_name(entry.name))]
    chosen = same_test or same_name or configured or golden_like
    if not chosen and events_and_logs:
        return [Match(golden, identity, [raw_output(events_and_logs)])]
    chosen = chosen or files or entries
    if len(chosen) > 1 and not same_test:
        raise GoldentoolError(
            f"The run is ambiguous: {quoted(entry.label for entry in chosen)} could each be meant "
            f"for {golden}. Name one of them as the run."
        )
    outputs = [Output((entry,), _logs_beside(entry, entries)) for entry in chosen]
    return [Match(golden, identity, outputs)] if outputs else []


def _logs_beside(file: Entry, entries: list[Entry]) -> tuple[Entry, ...]:
    depth = len(file.folders)
    return tuple(e for e in entries if e.kind == "log" and e.folders[:depth] == file.folders)
