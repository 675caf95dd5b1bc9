"""The user's own tables, in the same database."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg.rows import tuple_row
from psycopg.types.json import set_json_loads

from binsim_db.core.errors import InputError
from binsim_db.core.exact_json import json_value
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option
from binsim_db.formats.common.values import table_of_values
from binsim_db.formats.table import TEXT_TABLE_OPTIONS, Expected, TextTable, check_options
from binsim_db.postgres.session import Connection

ROWS_AT_ONCE = 10_000


@contextmanager
def query_table(connection: Connection, query: str, options: IngestOptions, expected: Expected) -> Iterator[TextTable]:
    """A cursor streams the rows, and takes nothing but one query that only reads."""
    check_options(options, {*TEXT_TABLE_OPTIONS, "query"}, option("query"))
    try:
        with connection.cursor("binsim_ingest", row_factory=tuple_row) as cursor:
            set_json_loads(json_value, cursor)
            cursor.itersize = ROWS_AT_ONCE
            cursor.execute(query.rstrip("; \t\r\n").encode(connection.info.encoding))
            names = [column.name for column in cursor.description or ()]
            yield table_of_values("the query", "row", names, enumerate(cursor, 1), expected.item_columns)
    except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError) as error:
        raise InputError(f"{option('query')} failed: {error.diag.message_primary or error}") from error
