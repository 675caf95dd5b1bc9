"""Numbers as people write them."""

import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import matching
from binsim_db.core.ingest_options import DecimalMark

# As JSON has them. A leading zero, or a bare exponent as in the gene 2310009E13, marks a code.
NUMBER = r"^-?(0|[1-9][0-9]{0,39})(\.[0-9]{1,40}([eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{1,2})?$"

_FULL_WIDTH = "^[０-９．－]+$"
_MAY_BE_RESPELT = "^-?[0-9][0-9. ]*[,\u00a0\u202f][0-9., \u00a0\u202f]+$|" + _FULL_WIDTH
_FIRST_GROUP = "^-?[1-9][0-9]{0,2}"
# The spellings that can mean only one thing, and the marks that group their thousands.
_GROUPED = (
    (_FIRST_GROUP + r"((,[0-9]{3})+\.[0-9]+|(,[0-9]{3}){2,})$", ","),
    (_FIRST_GROUP + "([. \u00a0\u202f][0-9]{3})+,[0-9]+$", "[. \u00a0\u202f]"),
    (_FIRST_GROUP + "([\u00a0\u202f][0-9]{3})+([.][0-9]+)?$", "[\u00a0\u202f]"),
)
# Numbers that fit one decimal mark, and the ones among them that fit the other too.
SHOWS_POINT = rf"^-?[0-9]*\.[0-9]+$|{_GROUPED[0][0]}"
SHOWS_COMMA = rf"^-?[0-9]+,[0-9]+$|{_GROUPED[1][0]}|{_FIRST_GROUP}(\.[0-9]{{3}}){{2}}$"
EITHER_COMMA, EITHER_POINT = _FIRST_GROUP + ",[0-9]{3}$", _FIRST_GROUP + r"\.[0-9]{3}$"


def plain_numerals(texts: pa.Array, decimal: DecimalMark | None) -> pa.Array:
    """Respells numbers as `NUMBER`. Without a decimal mark, a lone comma stays."""
    if decimal:
        pattern, mark = (EITHER_COMMA, ",") if decimal == "point" else (_FIRST_GROUP + r"(\.[0-9]{3}){1,2}$", ".")
        texts = pc.if_else(pc.match_substring_regex(texts, pattern), pc.replace_substring(texts, mark, ""), texts)
    return plain_fractions(texts, decimal_comma=decimal == "comma")


def plain_fractions(texts: pa.Array, *, decimal_comma: bool) -> pa.Array:
    """As `plain_numerals`, but a lone mark never groups thousands."""
    if not matching(texts, _MAY_BE_RESPELT).any():
        return texts
    texts = pc.if_else(pc.match_substring_regex(texts, _FULL_WIDTH), pc.utf8_normalize(texts, "NFKC"), texts)
    for pattern, marks in _GROUPED:
        ungrouped = pc.replace_substring(pc.replace_substring_regex(texts, marks, ""), ",", ".")
        texts = pc.if_else(pc.match_substring_regex(texts, pattern), ungrouped, texts)
    return pc.replace_substring_regex(texts, "^(-?[0-9]+),([0-9]+)$", r"\1.\2") if decimal_comma else texts
