"""How names are matched, and the words that mean yes and no. SQL gets its copies from here."""

import unicodedata
from collections.abc import Iterable
from functools import cache

OUTER_SPACE = " \t\r\n\u00a0"

TICKS = frozenset({"x", "✓", "✔", "✔\ufe0f", "☑", "✅"})
YES_WORDS = TICKS | frozenset(
    {"1", "1.0", "y", "yes", "true", "t", "p", "pos", "positive", "present", "abnormal", "detected", "+"}
)
NO_WORDS = frozenset(
    {"0", "0.0", "n", "no", "false", "f", "neg", "negative", "absent", "normal", "not detected", "-"}
    | {"−", "–", "✗", "✘", "❌", "☐"}
)
# The labels of a symmetric attribute whose cells were yes/no words.
YES_LABEL, NO_LABEL = "yes", "no"


@cache
def lower_case_table() -> dict[int, str]:
    """One-to-one lower-casing, which SQL's `translate` repeats under any database locale."""
    letters = (chr(code) for code in range(0x2000))
    return {ord(c): c.lower()[0] for c in letters if c.lower() != c} | {ord("ς"): "σ"}


def fold(name: str) -> str:
    """The form in which two spellings of a name or label are equal."""
    name = name.strip(OUTER_SPACE)
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", name).translate(lower_case_table())


def suggestion(wrong: str, names: Iterable[str]) -> str:
    """A sentence that names the nearest of `names`, or nothing if none is near."""
    from difflib import get_close_matches

    by_folded = {fold(name): name for name in names}
    near = get_close_matches(fold(wrong)[:200], by_folded, cutoff=0.5)
    return " Did you mean " + ", ".join(f'"{by_folded[name]}"' for name in near) + "?" if near else ""
