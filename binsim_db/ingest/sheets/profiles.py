"""A tally of what a column holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from binsim_db.core.words import fold
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.ingest.sheets.vocabulary import UNSTATED, YES_OR_NO

MOST_LABELS = 5


@dataclass
class Profile:
    """Of the cells that state something."""

    cells: int = 0
    yes_or_no: int = 0
    labels: dict[str, str] = field(default_factory=dict)  # the first few, by their folded form


def profiles_of(sheet: Sheet, columns: Sequence[int]) -> dict[int, Profile]:
    profiles = {column: Profile() for column in columns}
    for page in sheet.pages if columns else ():
        meanings = page.meanings.take(page.block.codes[columns])
        stated = (meanings & UNSTATED == 0).sum(axis=1).tolist()
        plain = (meanings & YES_OR_NO != 0).sum(axis=1).tolist()
        for (column, profile), cells, yes_or_no in zip(profiles.items(), stated, plain, strict=True):
            profile.cells += cells
            profile.yes_or_no += yes_or_no
            for text in page.stated_texts(column) if len(profile.labels) < MOST_LABELS else ():
                profile.labels.setdefault(fold(text.as_py()), text.as_py().strip())
                if len(profile.labels) == MOST_LABELS:
                    break
    return profiles
