"""Apply selectors to a suite. A serving baseline counts once for each of its GPUs."""

from collections.abc import Iterable
from dataclasses import replace

from goldentool.formats.document import Document
from goldentool.model.identity import Identity
from goldentool.model.selection import Selection
from goldentool.suite.naming import BASELINE
from goldentool.suite.suite import Suite


def per_gpu(identity: Identity, *documents: Document | None) -> list[Identity]:
    parts = dict.fromkeys(part for d in documents if d and d.golden for part in d.golden.parts)
    return [replace(identity, test=test or identity.test, gpu=gpu) for test, gpu in parts] or [
        identity
    ]


def identities(suite: Suite, paths: Iterable[str]) -> list[tuple[str, Identity]]:
    return [
        (path, identity)
        for path in paths
        for identity in per_gpu(
            suite.identify(path), suite.tree.document(path) if path.endswith(BASELINE) else None
        )
    ]


def choose(suite: Suite, paths: Iterable[str], select: Selection) -> list[tuple[str, Identity]]:
    known = identities(suite, paths)
    select.require_matches([identity for _, identity in known])
    return [(path, identity) for path, identity in known if select.accepts(identity)]
