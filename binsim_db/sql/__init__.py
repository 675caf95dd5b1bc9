"""The functions and views of schema `binsim`, ready to run.

The `.sql` files take `{{name}}` from Python, so that formulas, words and limits are written once.
"""

import ast
import json
import re
from collections.abc import Iterable
from importlib.resources import files
from itertools import accumulate, chain, combinations
from typing import Any

from binsim_db.core import bins, buckets, column_words, conditions, limits, measures, quantities, words
from binsim_db.core.measures import MEASURES, Measure
from binsim_db.core.search_options import DEFAULT_K

# In order of dependence.
TOPICS = (
    *(f"core/{name}" for name in ("names", "measures", "own_columns", "bit_arithmetic", "collections", "quantities")),
    *(f"core/{name}" for name in ("lists", "weights", "concepts", "bins", "coding", "decoding")),
    "write/locks",
    *(f"index/{name}" for name in ("segments", "field_index", "hash_tables", "layout", "upkeep", "optimize")),
    *(f"write/{name}" for name in ("items", "lifecycle", "writes", "bulk")),
    *(f"shards/{name}" for name in ("parcels", "calls", "claims", "reading", "delivering")),
    *(f"search/{name}" for name in ("overlap", "weighing", "question", "conditions", "narrowing", "bounds")),
    *(f"search/{name}" for name in ("scoring", "index_search", "field_search", "hash_search", "proposals", "nearest")),
    *(f"search/{name}" for name in ("containing", "compare", "explain", "related")),
    "search/recommend",
    "write/by_name",
    "write/weights",
    *(f"follow/{name}" for name in ("source", "tenants", "changes", "setup")),
    *(f"write/{name}" for name in ("rewriting", "hierarchy", "bins")),
    *(f"access/{name}" for name in ("policies", "visibility")),
    "access/views",
    *(f"write/{name}" for name in ("staging", "view_triggers")),
    *(f"access/{name}" for name in ("wide_view", "any_key", "roles")),
    *(f"shards/{name}" for name in ("answering", "receiving", "serving", "coordinator")),
    "finish_upgrade",
)

# A cached plan outlives the statistics that it was made from, and a table that was empty then may be large now.
_BY_INDEX = "SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off"
_PINNED = f"SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan {_BY_INDEX}"
# Rows that are wanted by their addresses are fetched one by one, in the order given.
_BY_ADDRESS = "SET enable_hashjoin = off SET enable_mergejoin = off SET enable_seqscan = off SET jit = off"

_LOCKS = ("ATTRIBUTES", "INDEX", "READING", "SHARDS", "WRITERS")

# For each number up to four, the ways to change so many of the 16 bits of a hash's part.
_FLIPS = [[sum(1 << bit for bit in bits) for bits in combinations(range(16), count)] for count in range(5)]

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
_NAMES = {"p": "(q + r + s + t)", "A": "weight_a", "B": "weight_b", "min": "least", "max": "greatest"}


def scripts(topics: Iterable[str] = TOPICS) -> list[str]:
    values = _placeholders()
    texts = (files(__name__).joinpath(f"{topic}.sql").read_text("utf-8") for topic in topics)
    return [re.sub(r"\{\{(\w+)\}\}", lambda found: values[found[1]], text) for text in texts]


def _expression(node: ast.expr) -> str:
    match node:
        case ast.BinOp(left, ast.Div(), right):
            return f"({_expression(left)} / nullif({_expression(right)}, 0))"
        case ast.BinOp(left, operator, right):
            return f"({_expression(left)} {_OPERATORS[type(operator)]} {_expression(right)})"
        case ast.Call(function, arguments):
            return f"{_expression(function)}({', '.join(map(_expression, arguments))})"
        case _:
            return _NAMES.get(text := ast.unparse(node), text)


def _side(measure: Measure, side: str) -> str:
    formulas = {"similarity": measure.similarity, "distance": measure.distance}
    formula = formulas.pop(side)
    if formula is None:
        return f"1 - {_side(measure, *formulas)}"
    undefined = "r + s = 0" if side == "similarity" else "r + s > 0"
    return f"coalesce({_expression(ast.parse(formula, mode='eval').body)}, ({undefined})::integer)"


def _text(value: str) -> str:
    """A literal that means the same whether or not standard_conforming_strings is on."""
    return "E'" + value.replace("\\", "\\\\").replace("'", "''") + "'"


def _array(values: Iterable[str]) -> str:
    return f"ARRAY[{', '.join(map(_text, values))}]::text[]"


def _integers(values: Iterable[int], bounds: str = "") -> str:
    """Without the cast, PL/pgSQL would parse the text at every call."""
    return f"'{bounds}{{{','.join(map(str, values))}}}'::integer[]"


def _literal(value: Any) -> str | None:
    """A constant of Python's as one of SQL's, if it has such a form."""
    match value:
        case int() | float():
            return str(value)
        case str():
            return _text(value)
        case dict():
            return _text(json.dumps(value))
        case frozenset():
            return _array(sorted(value))
        case (str(), *_):
            return _array(value)
        case ((str(), *_), *_):
            return f"ARRAY[{', '.join(map(_array, value))}]"
    return None


def _placeholders() -> dict[str, str]:
    numbered = list(enumerate(MEASURES, 1))
    case_table = words.lower_case_table()
    return {
        **{
            name: literal
            for module in (limits, buckets, words, quantities, conditions)
            for name, value in vars(module).items()
            if name.isupper() and (literal := _literal(value))
        },
        "USUAL_BINS": str(bins.USUAL_BINS),
        "MISSING_WORDS": _array(sorted(column_words.MISSING_WORDS)),
        "DEFAULT_K": str(DEFAULT_K),
        "FIRST_USER_OID": "16384",  # PostgreSQL's own types have lower ones.
        # The first keys of our advisory locks are "bs" and a letter, in ASCII.
        **{f"{name}_LOCK": str(int.from_bytes(f"bs{name[0]}".lower().encode())) for name in _LOCKS},
        "NO_LIMIT": str(2**31 - 1),
        # The default of `among`. No caller's array of keys starts at the subscript 0.
        "EVERY_KEY": "'[0:0]={*}'",
        "JSON_STRING": _text(r'"(?:[^"\\]|\\.)*"'),
        "ORDER_OF_HITS": "binsim._rounded(hits.distance), hits.unknown, hits.key",
        "PART_FLIPS": _integers(chain(*_FLIPS)),
        # Element n is how many of those change up to n bits.
        "FLIPS_WITHIN": _integers(accumulate(map(len, _FLIPS), initial=0), bounds="[-1:4]="),
        "BY_INDEX": _BY_INDEX,
        "PINNED": _PINNED,
        "BY_ADDRESS": _BY_ADDRESS,
        "TOLERANCE": f"{measures.TOLERANCE}::float8",
        "TIE_SCALE": f"{measures.TIE_SCALE}::float8",
        "UPPER_CASE": _text("".join(map(chr, case_table))),
        "LOWER_CASE": _text("".join(case_table.values())),
        "SIMILARITY_CASES": "\n".join(f"WHEN {n} THEN {_side(m, 'similarity')}" for n, m in numbered),
        "DISTANCE_CASES": "\n".join(f"WHEN {n} THEN {_side(m, 'distance')}" for n, m in numbered),
        "MEASURE_BRANCHES": "\n".join(
            f"WHEN {n} THEN RETURN binsim._admitted_distance({n}, weight_a, weight_b,"
            " q, r, s, t, t_symmetric, min_similarity);"
            for n, _ in numbered
        ),
        "SIMILARITY_BRANCHES": "\n".join(f"WHEN {n} THEN RETURN {_side(m, 'similarity')};" for n, m in numbered),
        "MEASURE_ROWS": ",\n".join(
            f"({n}, {_text(m.name)}, {_text(m.signature)}, {_array(m.aliases)}, {_text(m.formula)}, {_text(m.counted)},"
            f" {m.weighted}, {m.lowest_similarity}, {bool(m.similarity and m.distance)})"
            for n, m in numbered
        ),
        "MEASURE_NUMBERS": _text(json.dumps({name: n for n, m in numbered for name in (m.name, *m.aliases)})),
        **{
            f"MEASURE_{field.upper()}": f"(ARRAY[{', '.join(values)}])"
            for field, values in {
                "names": [_text(m.name) for m in MEASURES],
                "counts_all": [str(m.counted == "all") for m in MEASURES],
                "weighted": [str(m.weighted) for m in MEASURES],
                "reads_t": [str(m.reads("t", "p")) for m in MEASURES],
                "reads_t_symmetric": [str(m.reads("t_symmetric")) for m in MEASURES],
                "falls_with_t": [str(m.falls_with_t) for m in MEASURES],
            }.items()
        },
    }
