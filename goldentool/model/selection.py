"""`--test`, `--gpu`, `--env`, `--dtype` and `--metric`."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from goldentool.model.errors import GoldentoolError, suggestion
from goldentool.model.identity import Identity, metric_matches
from goldentool.model.words import quote

FIELDS = ("test", "gpu", "env", "dtype")
Patterns = str | Iterable[str] | None


@dataclass(frozen=True, init=False)
class Selection:
    """Which goldens a command looks at. `Selection()` is everything.

    Each argument is a glob or a list of globs, and ignores case. Several for one field mean "or",
    and the fields combine with "and". An empty list or text raises `GoldentoolError`.

    Example:
        >>> Selection(test="gpt/*", gpu=["h100", "gb200"])
    """

    test: tuple[str, ...]
    gpu: tuple[str, ...]
    env: tuple[str, ...]
    dtype: tuple[str, ...]
    metric: tuple[str, ...]

    def __init__(
        self,
        test: Patterns = None,
        gpu: Patterns = None,
        env: Patterns = None,
        dtype: Patterns = None,
        metric: Patterns = None,
    ) -> None:
        for field, given in zip((*FIELDS, "metric"), (test, gpu, env, dtype, metric), strict=True):
            object.__setattr__(self, field, _patterns(field, given))

    def __bool__(self) -> bool:
        return any(True for _ in self.items())

    def items(self) -> Iterator[tuple[str, str]]:
        for field in (*FIELDS, "metric"):
            for pattern in getattr(self, field):
                yield field, pattern

    def without(self, *fields: str) -> "Selection":
        kept = (field for field in (*FIELDS, "metric") if field not in fields)
        return Selection(**{field: getattr(self, field) or None for field in kept})

    def accepts(self, identity: Identity) -> bool:
        return all(self._accepts(identity, field) for field in FIELDS)

    def may_accept(self, identity: Identity) -> bool:
        """`accepts`, with the benefit of the doubt for what the identity does not know."""
        return all(not getattr(identity, f) or self._accepts(identity, f) for f in FIELDS)

    def accepts_metric(self, name: str) -> bool:
        return not self.metric or any(metric_matches(name, pattern) for pattern in self.metric)

    def require_matches(self, known: Collection[Identity]) -> None:
        """A selector that matches nothing is a typo, not an empty result."""
        for field, pattern in self.items():
            if field != "metric" and not any(i.matches(field, pattern) for i in known):
                raise _no_match(field, pattern, (getattr(i, field) for i in known))
        if self and not any(map(self.accepts, known)):
            raise GoldentoolError(
                "Each selector matches something, but nothing matches all of them. "
                "`goldentool status` shows what there is."
            )

    def require_metrics(self, known: Collection[str]) -> None:
        for pattern in self.metric:
            if not any(metric_matches(name, pattern) for name in known):
                raise _no_match("metric", pattern, known)

    def as_arguments(self) -> list[str]:
        return [word for field, pattern in self.items() for word in (f"--{field}", pattern)]

    def _accepts(self, identity: Identity, field: str) -> bool:
        patterns = getattr(self, field)
        return not patterns or any(identity.matches(field, pattern) for pattern in patterns)


def _patterns(field: str, given: Patterns) -> tuple[str, ...]:
    if given is None:
        return ()
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    patterns = tuple(given) if is_list else (given,)
    # An empty list is what a script's own filter gives when it finds nothing.
    if not patterns or not all(isinstance(text, str) and text.strip() for text in patterns):
        raise GoldentoolError(
            f"The selector `{field}` is {quote(repr(given))}, which selects nothing. "
            "Give a glob, or leave the selector out to take everything."
        )
    return tuple(map(str, patterns))


EVERYTHING = Selection()


def _no_match(field: str, pattern: str, names: Iterable[str | None]) -> GoldentoolError:
    hint = suggestion(pattern, filter(None, names))
    return GoldentoolError(f"--{field} {quote(pattern)} matches nothing. {hint}")
