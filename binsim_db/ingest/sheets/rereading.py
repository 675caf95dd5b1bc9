"""Gives the texts of some columns other meanings than they have in the rest of the sheet."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from binsim_db.bits.arrays import mask_of, texts_of, trimmed
from binsim_db.formats.table import TextBlock
from binsim_db.ingest.sheets.sheet import Page, Sheet
from binsim_db.ingest.sheets.vocabulary import BLANK, NO, NULL, OTHER, TEXT, YES, spelling


@dataclass(frozen=True)
class Rereading:
    yes: frozenset[str] = frozenset()
    no: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()  # These exact texts are not missing values, although they are spelt like them.
    rest_is_yes: bool = False  # Any other text or number is a yes.
    blank_is_no: bool = False

    def meanings(self, page: Page) -> NDArray[np.uint8]:
        texts, old = page.block.texts, page.meanings
        new = old.copy()
        if self.rest_is_yes:
            new[old & OTHER != 0] = YES
        if self.blank_is_no:
            new[old & (BLANK | NULL) != 0] = NO
        for words, meaning in ((self.yes, YES), (self.no, NO)):
            if words:
                new[mask_of(pc.is_in(spelling(texts), texts_of(list(words)))) & (old == TEXT)] = meaning
        if self.names:
            new[mask_of(pc.is_in(trimmed(texts), texts_of(list(self.names))))] = TEXT
        return new


def reread(sheet: Sheet, rereadings: Mapping[int, Rereading]) -> Sheet:
    """A page has one meaning for each of its texts, so a text that gains a second one is listed a second time."""
    if not rereadings:
        return sheet
    groups = defaultdict(list)
    for column, rereading in rereadings.items():
        groups[rereading].append(column)
    pages = sheet.pages.another()
    for page in sheet.pages:
        codes, texts, meanings = page.block.codes.astype(np.int32), [page.block.texts], [page.meanings]
        for rereading, columns in groups.items():
            new, is_used = rereading.meanings(page), np.zeros(len(page.meanings), np.bool_)
            is_used[codes[columns]] = True
            changed = np.flatnonzero(is_used & (new != page.meanings))
            new_codes = np.arange(len(new), dtype=np.int32)
            new_codes[changed] = sum(map(len, texts)) + np.arange(len(changed))
            codes[columns] = new_codes[codes[columns]]
            texts.append(page.block.texts.take(changed))
            meanings.append(new[changed])
        small = np.min_scalar_type(sum(map(len, texts)))
        block = TextBlock(codes.astype(small), pa.concat_arrays(texts), page.block.locations)
        pages.append(Page(block, np.concatenate(meanings)))
    checkboxes = frozenset(column for column, rereading in rereadings.items() if rereading.blank_is_no)
    return replace(sheet, pages=pages, all_pages=pages, checkboxes=sheet.checkboxes | checkboxes)
