"""A tally of what a column holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from binsim_db.core.words import fold
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.ingest.sheets.vocabulary import POSITIVE, UNSTATED, YES_OR_NO

MOST_LABELS = 5


@dataclass
class Profile:
    """Of the cells that state something."""

    cells: int = 0
    yes_or_no: int = 0
    counts: int = 0  # the other numbers above 0
    labels: dict[str, str] = field(default_factory=dict)  # the first few, by their folded form


def profiles_of(sheet: Sheet, columns: Sequence[int]) -> dict[int, Profile]:
    profiles = {column: Profile() for column in columns}
    for page in sheet.pages if columns else ():
        meanings = page.meanings.take(page.block.codes[columns])
        tests = (meanings & UNSTATED == 0, meanings & YES_OR_NO != 0, meanings == POSITIVE)
        tallies = np.transpose([test.sum(axis=1) for test in tests]).tolist()
        for (column, profile), (cells, yes_or_no, counts) in zip(profiles.items(), tallies, strict=True):
            profile.cells += cells
            profile.yes_or_no += yes_or_no
            profile.counts += counts
            for text in page.stated_texts(column) if len(profile.labels) < MOST_LABELS else ():
                profile.labels.setdefault(fold(text.as_py()), text.as_py().strip())
                if len(profile.labels) == MOST_LABELS:
                    break
    return profiles
