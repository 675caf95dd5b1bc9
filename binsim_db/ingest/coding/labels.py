"""The two labels of an attribute, and how they are learnt.

`binsim.put` does the same for a single object, in sql/core/coding.sql. tests/ingest/test_same_as_put.py holds the two
equal.
"""

from collections.abc import Sequence

from binsim_db.core.advice import Guess
from binsim_db.core.errors import InputError, LimitError
from binsim_db.core.languages import is_denial
from binsim_db.core.limits import MAX_NAME_BYTES
from binsim_db.core.messages import option, quoted
from binsim_db.core.words import NEVER_LABELS, NO_LABEL, NO_WORDS, YES_LABEL, YES_WORDS, fold
from binsim_db.ingest.coding.codebook import Codebook
from binsim_db.store.catalog import Attribute


def takes_yes_or_no(attribute: Attribute) -> bool:
    if attribute.is_unlabelled:
        return attribute.kind == "asymmetric"
    return (attribute.present_label, attribute.absent_label) == (YES_LABEL, NO_LABEL)


def learn_labels(codebook: Codebook, attribute: Attribute, labels: Sequence[str], location: str) -> Attribute:
    """Fills an attribute's free labels from those of a column. Of two new ones, the later in the alphabet is 1.

    But a label that denies, such as "never", is 0.
    """
    absent, present = attribute.absent_label, attribute.present_label
    known = {fold(label) for label in (absent, present) if label is not None}
    new = sorted([label for label in labels if fold(label) not in known][: 2 - len(known)], key=fold)
    words = list(map(fold, new))
    new.sort(key=lambda label: not is_denial(fold(label), words))
    if not new:
        return attribute
    if any(len(label.encode()) > MAX_NAME_BYTES for label in new):
        raise LimitError(f"{location}: a label may hold {MAX_NAME_BYTES:,} bytes at most.")
    if present is None and not (new == ["0"] and absent is None):  # A first label 0 is coded 0.
        present = new.pop()
    return codebook.relabel(attribute, present, new[0] if new else absent)


def state_of_label(codebook: Codebook, attribute: Attribute, label: str | None, location: str) -> int:
    """Gives 1 or 0, and learns the label if it is new. None stands for the attribute's bare name."""
    if label is None and attribute.kind == "asymmetric":
        return 1
    word = YES_LABEL if label is None else fold(label)
    if attribute.kind == "symmetric" and attribute.is_unlabelled and word in NEVER_LABELS:
        attribute = codebook.relabel(attribute, YES_LABEL, NO_LABEL)
    if takes_yes_or_no(attribute):
        if word in YES_WORDS or word in NO_WORDS:
            return int(word in YES_WORDS)
    elif label and word:
        if attribute.is_unlabelled or word not in _spellings(attribute):
            attribute = learn_labels(codebook, attribute, [label], location)
        if word in (spellings := _spellings(attribute)):
            return spellings.index(word)
    name, absent, present = map(quoted, (attribute.name, attribute.label(0), attribute.label(1)))
    if not label:
        raise InputError(f"{location}: {name} needs one of its labels, {absent} or {present}.")
    raise InputError(
        f"{location}: {quoted(label)} is a third label of {name}, beside {absent} and {present}. "
        f"Mend it, or give it to {option('missing')}.",
        [Guess(f"{quoted(label)} means unknown", {"missing": [label]})],
    )


def _spellings(attribute: Attribute) -> list[str]:
    """Of the states 0 and 1. One that has no label yet is spelt "not north" after the other."""
    return [fold(attribute.label(state)) for state in (0, 1)]
