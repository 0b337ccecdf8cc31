"""A metric's role as its name suggests it, for a team whose config does not say."""

import re
from functools import lru_cache
from typing import Any

from goldentool.model.rule import Direction, Role, Rule

_BETTER: dict[Role, Direction] = {
    "loss": "lower",
    "memory": "lower",
    "time": "lower",
    "throughput": "higher",
    "score": "higher",
    "count": "neither",
    "other": "neither",
}
# The first that fits counts. Names are matched in lower case, with spaces between their words.
_GUESSES: tuple[tuple[str, Role, Direction], ...] = (
    (r"loss (scale|weight|coef\w*)", "other", "neither"),
    (r"\w*loss(es)?", "loss", "lower"),
    (r"throughput|per sec(ond)?|tps|tflops?|mfu", "throughput", "higher"),
    (r"mem(ory)?|alloc(ated)?|reserved", "memory", "lower"),
    (r"time|runtime|latency|duration|elapsed", "time", "lower"),
    (r"perplexity|ppl|wer", "score", "lower"),
    (r"acc(uracy)?|f1|rouge\w*|bleu", "score", "higher"),
)


def role_settings(role: Role) -> dict[str, Any]:
    """What a rule takes from a role that the config states."""
    return {"role": role, "direction": _BETTER[role]}


@lru_cache(maxsize=4096)
def guessed_rule(name: str) -> Rule:
    """Every point within the usual tolerance, and not gated."""
    words = " ".join(re.findall("[a-z0-9]+", name.lower()))
    for pattern, role, direction in _GUESSES:
        if re.search(rf"\b({pattern})\b", words):
            is_peak = role == "memory" and re.search(r"\b(max|peak)\b", words) is not None
            return Rule("each", role=role, direction=direction, high_water_mark=is_peak)
    return Rule("each")
