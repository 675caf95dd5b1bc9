"""Yes and no in other languages, and on forms.

Many of these words are also labels: `ja` is a language's code, and `Si` an element. So they are not among the usual
words of words.py. An ingest takes them for yes and no only in a file that shows both words of a pair.
"""

import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple


class Pair(NamedTuple):
    yes: frozenset[str]
    no: frozenset[str]

    def is_shown_by(self, words: Collection[str]) -> bool:
        return not self.yes.isdisjoint(words) and not self.no.isdisjoint(words)


def _with_and_without_accents(words: str) -> frozenset[str]:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", words))
    return frozenset(unicodedata.normalize("NFKC", f"{words},{plain}").split(","))


_PAIRS = (
    *("ja/nein", "ja/nee", "ja/nej", "ja/nei", "oui/non", "sí,sì/no", "sim/não", "tak/nie", "ano/ne", "áno/nie"),
    *("da/ne", "da/nu", "igen/nem", "kyllä/ei", "evet/hayır,hayir", "ya/tidak", "có/không", "да/нет", "да/не"),
    *("так/ні", "ναι/όχι", "是/否", "有/无,無", "はい/いいえ", "あり,有り/なし,無し", "예,네/아니요,아니오", "نعم/لا"),
    *("بله/خیر", "כן/לא", "हाँ,हां/नहीं", "হ্যাঁ/না", "ใช่/ไม่ใช่,ไม่"),
    # Spreadsheets write true and false in their user's language.
    *("wahr/falsch", "vrai/faux", "verdadero,verdadeiro,vero/falso", "waar/onwaar", "prawda/fałsz", "истина/ложь"),
    *("checked/unchecked,not checked", "selected/unselected,not selected"),
)
PAIRS = tuple(Pair(*map(_with_and_without_accents, pair.split("/"))) for pair in _PAIRS)

TICKED = frozenset({"checked", "selected", "ticked"})
UNTICKED = frozenset({"unchecked", "unselected", "unticked", "not checked", "not selected", "not ticked"})
_DENIAL = re.compile(r"(no|not|non|none|never|without)\b")


def is_denial(word: str, beside: Collection[str] = ()) -> bool:
    """Whether a folded label, such as "never" or "non-smoker", says that something is absent."""
    in_a_pair = any(word in pair.no and not pair.yes.isdisjoint(beside) for pair in PAIRS)
    return in_a_pair or word in UNTICKED or bool(_DENIAL.match(word))
