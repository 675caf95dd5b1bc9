"""What a cell's text means."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from binsim_db.bits.arrays import lengths_of, mask_of, texts_of, trimmed
from binsim_db.core.words import NO_WORDS, YES_WORDS
from binsim_db.ingest.tables.numerals import NUMBER, plain_numerals

# Each text has one of these meanings. They are bits, so that a column's can be united.
BLANK, NULL, MISSING, YES, NO, POSITIVE, NEGATIVE, TEXT = (1 << bit for bit in range(8))
UNSTATED = BLANK | NULL | MISSING
YES_OR_NO = YES | NO
OTHER = POSITIVE | NEGATIVE | TEXT

MISSING_WORDS = frozenset({"na", "n/a", "nan", "null", "?", "#n/a", "<na>"})
LONGEST_WORD = 100


def _spelling(texts: pa.Array) -> pa.Array:
    """Without letter case, spacing, full-width forms or the stop of an abbreviation."""
    if pc.all(pc.ascii_is_alnum(texts)).as_py():
        return pc.ascii_lower(texts)
    words = pc.utf8_lower(pc.utf8_normalize(plain_numerals(trimmed(texts), decimal_comma=True), "NFKC"))
    return pc.replace_substring_regex(pc.replace_substring_regex(words, "[ _]+", " "), r"(\pL)\.$", r"\1")


def _numbers(words: pa.Array) -> NDArray[np.float64]:
    """NaN where a word is no number."""
    numerals = pc.if_else(pc.match_substring_regex(words, NUMBER), words, None)
    return np.asarray(numerals.cast(pa.float64()).to_numpy(zero_copy_only=False))


@dataclass(frozen=True)
class Vocabulary:
    """The usual words, and the user's own, which go before them."""

    true: Sequence[str] = ()
    false: Sequence[str] = ()
    missing: Sequence[str] = ()

    def meanings(self, texts: pa.Array) -> NDArray[np.uint8]:
        meanings = np.full(len(texts), TEXT, np.uint8)
        short = np.flatnonzero(lengths_of(texts) <= LONGEST_WORD)
        meanings[short] = self._of_words(_spelling(texts.take(short)))
        return meanings

    def _of_words(self, words: pa.Array) -> NDArray[np.uint8]:
        numbers = _numbers(words)
        meanings = np.select(
            [numbers == 1, numbers == 0, numbers > 0, numbers < 0], [YES, NO, POSITIVE, NEGATIVE], TEXT
        ).astype(np.uint8)
        for usual, meaning in ((YES_WORDS, YES), (NO_WORDS, NO), (MISSING_WORDS, MISSING), ({""}, BLANK)):
            meanings[mask_of(pc.is_in(words, texts_of(list(usual))))] = meaning
        for own, meaning in ((self.true, YES), (self.false, NO), (self.missing, MISSING)):
            if own:
                spelt = _spelling(texts_of(own))
                meanings[mask_of(pc.is_in(words, spelt)) | np.isin(numbers, _numbers(spelt))] = meaning
        meanings[mask_of(words.is_null())] = NULL
        return meanings

    def overrides_usual_words(self) -> bool:
        usual = Vocabulary()
        return any(
            (usual.meanings(texts_of(own)) & against).any()
            for own, against in ((self.true, NO), (self.false, YES), (self.missing, YES_OR_NO))
        )
