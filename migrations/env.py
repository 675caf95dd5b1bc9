"""Alembic's entry point. Run by hand, it takes `-x database=URL`, else the same database as `binsim`."""

from contextlib import closing

from alembic import context
from alembic.util import CommandError

from binsim_db.core.errors import BinsimError
from binsim_db.postgres import schema
from binsim_db.postgres.session import Session

if connection := context.config.attributes.get("connection"):
    schema.run_environment(connection)
elif context.is_offline_mode():
    raise CommandError("An upgrade needs a connection: leave out --sql.")
else:
    try:
        url = context.get_x_argument(as_dictionary=True).get("database")
        with (
            closing(Session(url)) as session,
            session.transaction(needs_schema=False) as connection,
            schema.locked(connection),
        ):
            schema.run_environment(connection)
    except BinsimError as error:
        raise CommandError(str(error)) from None
