"""The two labels of an attribute, and how they are learnt."""

from collections.abc import Sequence

from binsim_db.core.errors import InputError, LimitError
from binsim_db.core.limits import MAX_NAME_BYTES
from binsim_db.core.messages import quoted
from binsim_db.core.words import NO_LABEL, NO_WORDS, YES_LABEL, YES_WORDS, fold
from binsim_db.ingest.target import Target
from binsim_db.store.catalog import Attribute

# The yes/no words that cannot be half of another pair, as F is of M/F.
NEVER_LABELS = frozenset({"yes", "y", "true", "1", "no", "n", "false", "0"})


def takes_yes_or_no(attribute: Attribute) -> bool:
    labels = (attribute.present_label, attribute.absent_label)
    return labels == (YES_LABEL, NO_LABEL) or (labels == (None, None) and attribute.kind == "asymmetric")


def learn(target: Target, attribute: Attribute, labels: Sequence[str], place: str) -> Attribute:
    """Fill an attribute's free labels from `labels`. Of two new ones, the later in the alphabet is 1."""
    absent, present = attribute.absent_label, attribute.present_label
    known = {fold(label) for label in (absent, present) if label is not None}
    new = sorted([label for label in labels if fold(label) not in known][: 2 - len(known)], key=fold)
    if not new:
        return attribute
    if any(len(label.encode()) > MAX_NAME_BYTES for label in new):
        raise LimitError(f"{place}: a label may hold {MAX_NAME_BYTES:,} bytes at most.")
    if present is None:
        present = new.pop()
    return target.relabel(attribute, present, new[0] if new else absent)


def code_of_label(target: Target, attribute: Attribute, label: str, place: str) -> int:
    """1 or 0."""
    word = fold(label)
    says_yes_or_no = word in YES_WORDS or word in NO_WORDS
    if attribute.present_label is None and attribute.absent_label is None and word in NEVER_LABELS:
        attribute = target.relabel(attribute, YES_LABEL, NO_LABEL)
    if takes_yes_or_no(attribute) and says_yes_or_no:
        return int(word in YES_WORDS)
    attribute = learn(target, attribute, [label], place)
    for code, known in enumerate((attribute.absent_label, attribute.present_label)):
        if known is not None and fold(known) == word:
            return code
    raise InputError(
        f"{place}: {quoted(label)} is a third label of {quoted(attribute.name)}, beside "
        f"{quoted(attribute.absent_label)} and {quoted(attribute.present_label)}. "
        "Mend it, or give it to --missing."
    )
