"""How names are matched, and the words that mean yes and no. SQL gets its copies from here."""

import unicodedata
from collections.abc import Iterable
from functools import cache

OUTER_SPACE = " \t\r\n\u00a0"
# How alike a name must be to be suggested, and to be taken for a typo of one that is not there.
LEAST_LIKENESS, TYPO_LIKENESS = 0.45, 0.6

TICKS = frozenset({"x", "✓", "✔", "✔\ufe0f", "☑", "✅"})
YES_WORDS = TICKS | frozenset(
    {"1", "1.0", "y", "yes", "true", "t", "p", "pos", "positive", "present", "abnormal", "detected", "+"}
)
NO_WORDS = frozenset(
    {"0", "0.0", "n", "no", "false", "f", "neg", "negative", "absent", "normal", "not detected", "-"}
    | {"−", "–", "✗", "✘", "❌", "☐"}
)
OPPOSITES = ({"1", "0"}, {"y", "n"}, {"yes", "no"}, {"t", "f"}, {"true", "false"})
# These cannot be half of another pair, as F is of M/F and 1 of 1/2. So they are never taken for labels or items.
NEVER_LABELS = frozenset({"yes", "y", "true", "no", "n", "false"})
# The labels of a symmetric attribute whose cells were yes/no words.
YES_LABEL, NO_LABEL = "yes", "no"


def state_label(present: str | None, absent: str | None, state: int) -> str:
    """As binsim._term spells it. An attribute that was filled by bits may not have its labels yet."""
    own, other = (present, absent) if state else (absent, present)
    return own or (f"not {other}" if other else YES_LABEL if state else NO_LABEL)


@cache
def lower_case_table() -> dict[int, str]:
    """One-to-one lower-casing, and a plain space for a no-break one. SQL's `translate` repeats it under any locale."""
    letters = (chr(code) for code in range(0x2000))
    return {ord(c): c.lower()[0] for c in letters if c.lower() != c} | {ord("ς"): "σ", 0xA0: " ", 0x202F: " "}


def fold(name: str) -> str:
    """The form in which two spellings of a name or label are equal."""
    name = name.strip(OUTER_SPACE)
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", name).translate(lower_case_table())


def suggestion(wrong: str, names: Iterable[str]) -> str:
    """A sentence that names the nearest of `names`, or nothing if none is near.

    It ranks them by the letters and pairs of letters that they share with the wrong name, as `binsim._suggestion` does.
    """
    padded = f" {fold(wrong[:60])} "
    pieces = [*padded[1:-1], *(padded[start : start + 2] for start in range(len(padded) - 1))]

    def likeness(name: str) -> float:
        other = f" {fold(name)} "
        return 2 * sum(piece in other for piece in pieces) / (len(pieces) + max(2 * len(other) - 3, len(pieces)))

    ranked = sorted((-score, name) for name in set(names) if (score := likeness(name)) >= LEAST_LIKENESS)
    return " Did you mean " + ", ".join(f'"{name}"' for _, name in ranked[:3]) + "?" if ranked else ""
