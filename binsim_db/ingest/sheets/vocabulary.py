"""What a cell's text means."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from binsim_db.bits.arrays import lengths_of, mask_of, texts_of, trimmed
from binsim_db.core.column_words import MISSING_WORDS
from binsim_db.core.remembered import OwnWords
from binsim_db.core.words import NO_WORDS, YES_WORDS
from binsim_db.ingest.reading import CellRules
from binsim_db.ingest.sheets.numerals import NUMBER, plain_fractions

# Each text has one of these meanings. They are bits, so that a column's can be united.
BLANK, NULL, MISSING, YES, NO, POSITIVE, NEGATIVE, TEXT = (1 << bit for bit in range(8))
UNSTATED = BLANK | NULL | MISSING
YES_OR_NO = YES | NO
OTHER = POSITIVE | NEGATIVE | TEXT

# The state of a cell in a yes/no column. A stray cell fits none of the others, and is an error.
ABSENT, PRESENT, UNKNOWN, STRAY = range(4)

LONGEST_WORD = 100


def states_of_meanings(rules: CellRules) -> NDArray[np.uint8]:
    """A table in which a meaning's state can be looked up."""
    states = np.full(256, STRAY, np.uint8)
    states[[YES, NO, MISSING]] = PRESENT, ABSENT, UNKNOWN
    states[BLANK] = ABSENT if rules.blank_is_absent else UNKNOWN
    states[NULL] = ABSENT if rules.null_is_absent else UNKNOWN
    states[POSITIVE] = PRESENT if rules.count_is_present else STRAY
    return states


def spelling(texts: pa.Array) -> pa.Array:
    """Without letter case, spacing, full-width forms or the stop of an abbreviation."""
    if pc.all(pc.or_(pc.ascii_is_alnum(texts), pc.equal(texts, ""))).as_py():
        return pc.ascii_lower(texts)
    words = pc.utf8_lower(pc.utf8_normalize(plain_fractions(trimmed(texts), decimal_comma=True), "NFKC"))
    return pc.replace_substring_regex(pc.replace_substring_regex(words, "[ _]+", " "), r"(\pL)\.$", r"\1")


def numbers_of(words: pa.Array) -> NDArray[np.float64]:
    """A word that is not a number gives NaN."""
    numerals = pc.if_else(pc.match_substring_regex(words, NUMBER), words, None)
    return np.asarray(numerals.cast(pa.float64()).to_numpy(zero_copy_only=False))


@dataclass(frozen=True)
class Vocabulary:
    """The usual words, and the user's own, which go before them."""

    own: OwnWords

    def meanings(self, texts: pa.Array) -> NDArray[np.uint8]:
        meanings = np.full(len(texts), TEXT, np.uint8)
        short = np.flatnonzero(lengths_of(texts) <= LONGEST_WORD)
        meanings[short] = self._of_words(spelling(texts.take(short)))
        return meanings

    def meanings_of_words(self, words: Collection[str]) -> dict[str, int]:
        return dict(zip(words, self.meanings(texts_of(list(words))).tolist(), strict=True))

    def is_surely_missing(self, texts: pa.Array) -> NDArray[np.bool_]:
        """Even among text: the user's own words, and the marks that only programs write."""
        is_mark = mask_of(pc.is_in(texts, texts_of(["#N/A", "<NA>", "NaN"])))
        if not self.own.missing:
            return is_mark
        return is_mark | mask_of(pc.is_in(spelling(texts), spelling(texts_of(self.own.missing))))

    def _of_words(self, words: pa.Array) -> NDArray[np.uint8]:
        numbers = numbers_of(words)
        meanings = np.select(
            [numbers == 1, numbers == 0, numbers > 0, numbers < 0], [YES, NO, POSITIVE, NEGATIVE], TEXT
        ).astype(np.uint8)
        for usual, meaning in ((YES_WORDS, YES), (NO_WORDS, NO), (MISSING_WORDS, MISSING), ({""}, BLANK)):
            meanings[mask_of(pc.is_in(words, texts_of(list(usual))))] = meaning
        for own, meaning in ((self.own.true, YES), (self.own.false, NO), (self.own.missing, MISSING)):
            if own:
                spelt = spelling(texts_of(own))
                meanings[mask_of(pc.is_in(words, spelt)) | np.isin(numbers, numbers_of(spelt))] = meaning
        meanings[mask_of(words.is_null())] = NULL
        return meanings

    def overrides_usual_words(self) -> bool:
        usual = Vocabulary(OwnWords())
        return any(
            (usual.meanings(texts_of(own)) & against).any()
            for own, against in ((self.own.true, NO), (self.own.false, YES), (self.own.missing, YES_OR_NO))
        )
