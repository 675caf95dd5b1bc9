"""The header of a CSV export. A column that inference would take for something else says what it is."""

from binsim_db.core.words import NO_WORDS, YES_WORDS, fold
from binsim_db.ingest.labels import takes_yes_or_no
from binsim_db.ingest.layouts.inference import ANSWER_HEADERS
from binsim_db.ingest.tables.header import SEX_HEADERS, is_blank_header, split_mark
from binsim_db.ingest.tables.vocabulary import MISSING_WORDS
from binsim_db.postgres.session import Connection
from binsim_db.store.catalog import Attribute

# Each field in use, and whether it is mostly yes/no words, or has the two values of a symmetric attribute.
_FIELDS = """
    WITH tally AS (
        SELECT field.key AS name, lower(btrim(field.value #>> '{}')) AS word, count(*) AS cells,
            bool_or(jsonb_typeof(field.value) = 'string') AS is_text
        FROM binsim._object, jsonb_each(metadata) AS field
        WHERE collection_id = %(id)s GROUP BY 1, 2
    ), judged AS (
        SELECT *, word <> ALL (%(missing)s) AS is_stated, word = ANY (%(yes_or_no)s) AS is_yes_or_no FROM tally
    )
    SELECT name,
        2 * coalesce(sum(cells) FILTER (WHERE is_yes_or_no), 0) >= coalesce(sum(cells) FILTER (WHERE is_stated), 0)
        OR (count(*) FILTER (WHERE is_stated) = 2 AND bool_or(is_stated AND (is_text OR is_yes_or_no)))
    FROM judged GROUP BY name ORDER BY name COLLATE "C"
"""


def field_headers(connection: Connection, collection_id: int, attributes: list[Attribute]) -> dict[str, str]:
    """The header of each metadata field that some object has."""
    words = {"missing": ["", *MISSING_WORDS], "yes_or_no": list(YES_WORDS | NO_WORDS)}
    taken = {fold(attribute.name) for attribute in attributes}
    headers = {}
    for name, looks_binary in connection.execute(_FIELDS, {"id": collection_id, **words}):
        is_plain = fold(name) in ANSWER_HEADERS or not (looks_binary or fold(name) in SEX_HEADERS)
        headers[name] = _header(name, "metadata", is_plain and fold(name) not in taken)
    return headers


def attribute_header(attribute: Attribute) -> str:
    name = fold(attribute.name)
    if attribute.kind == "symmetric":
        is_plain = name in SEX_HEADERS and attribute.present_label is not None and not takes_yes_or_no(attribute)
    else:
        is_plain = name not in ANSWER_HEADERS
    return _header(attribute.name, attribute.kind, is_plain)


def _header(name: str, mark: str, is_plain: bool) -> str:
    return name if is_plain and not is_blank_header(name) and not split_mark(name)[0] else f"{mark}:{name}"
