"""The functions and views of schema `binsim`, ready to run.

The `.sql` files take `{{name}}` from Python, so that formulas, words and limits are written once.
"""

import ast
import json
import re
from collections.abc import Iterable
from importlib.resources import files

from binsim_db.core import limits, measures, words
from binsim_db.core.measures import MEASURES, Measure

# In order of dependence.
TOPICS = (
    "core/names",
    "core/measures",
    "core/own_columns",
    "core/bit_arithmetic",
    "core/collections",
    "write/locks",
    "index/upkeep",
    "index/field_index",
    "core/coding",
    "core/decoding",
    "write/lifecycle",
    "search/question",
    "search/scoring",
    "search/index_search",
    "search/field_search",
    "search/nearest",
    "search/compare",
    "search/explain",
    "search/related",
    "write/writes",
    "access/views",
    "write/view_triggers",
    "access/wide_view",
    "access/roles",
)

# Views and SQL bodies bind their names when they are created: keep other schemas out of that.
_PIN_PATH = """
    SELECT pg_catalog.set_config('binsim.caller_path', pg_catalog.current_setting('search_path'), true);
    SET LOCAL search_path = pg_catalog, pg_temp"""
_RESTORE_PATH = "SELECT set_config('search_path', current_setting('binsim.caller_path'), true)"

# A cached plan outlives the statistics that it was made from, and a table that was empty then may be large now.
_BY_INDEX = "SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off"
_PINNED = f"SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan {_BY_INDEX}"

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
_NAMES = {"p": "(q + r + s + t)", "A": "weight_a", "B": "weight_b", "min": "least", "max": "greatest"}


def scripts() -> list[str]:
    values = _placeholders()
    texts = (files(__name__).joinpath(f"{topic}.sql").read_text("utf-8") for topic in TOPICS)
    filled = (re.sub(r"\{\{(\w+)\}\}", lambda found: values[found[1]], text) for text in texts)
    return [_PIN_PATH, *filled, _RESTORE_PATH]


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
    return "'" + value.replace("'", "''") + "'"


def _array(values: Iterable[str]) -> str:
    return f"ARRAY[{', '.join(map(_text, values))}]::text[]"


def _placeholders() -> dict[str, str]:
    numbered = list(enumerate(MEASURES, 1))
    case_table = words.lower_case_table()
    return {
        **{name: str(value) for name, value in vars(limits).items() if name.isupper()},
        "BY_INDEX": _BY_INDEX,
        "PINNED": _PINNED,
        "TOLERANCE": f"{measures.TOLERANCE}::float8",
        "TIE_SCALE": f"{measures.TIE_SCALE}::float8",
        "OUTER_SPACE": _text(words.OUTER_SPACE),
        "UPPER_CASE": _text("".join(map(chr, case_table))),
        "LOWER_CASE": _text("".join(case_table.values())),
        "YES_WORDS": _array(sorted(words.YES_WORDS)),
        "NO_WORDS": _array(sorted(words.NO_WORDS)),
        "YES_LABEL": _text(words.YES_LABEL),
        "NO_LABEL": _text(words.NO_LABEL),
        "SIMILARITY_CASES": "\n".join(f"WHEN {n} THEN {_side(m, 'similarity')}" for n, m in numbered),
        "DISTANCE_CASES": "\n".join(f"WHEN {n} THEN {_side(m, 'distance')}" for n, m in numbered),
        "MEASURE_BRANCHES": "\n".join(
            f"WHEN {n} THEN RETURN binsim._admitted_distance({n}, weight_a, weight_b,"
            " q, r, s, t, t_symmetric, min_similarity);"
            for n, _ in numbered
        ),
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
                "falls_with_t": [str(m.falls_with_t) for m in MEASURES],
            }.items()
        },
    }
