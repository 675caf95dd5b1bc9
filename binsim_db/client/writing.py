"""The transactions in which the client changes a collection."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from binsim_db.core.errors import ServerError
from binsim_db.postgres import spanning
from binsim_db.postgres.session import Connection, Session
from binsim_db.store import catalog, contents
lazy from binsim_db.index import Holders


@contextmanager
def changing(session: Session, name: str, *, is_large: bool = False) -> Iterator[Connection]:
    """For a change that a coordinator makes by itself. Its shards get that once it has committed."""
    with session.transaction() as conn:
        yield conn
    deliver(session, name, patiently=is_large)


@contextmanager
def reshaping(session: Session, name: str) -> Iterator[Connection]:
    """For a change to all of a collection's objects. It is made on the shards too, if the role can reach them."""
    with spanning.with_shards(session) as span:
        if span.shards:
            catalog.lock_index(span.connection, name)
        yield span.connection
        Holders(span).close(name)
    deliver(session, name, patiently=True)


def deliver(session: Session, name: str, *, patiently: bool) -> None:
    """What cannot be sent to the shards now stays on the coordinator, where searches find it."""
    has_more = session.has_shards and session.commits_by_itself()
    with suppress(ServerError):
        while has_more:
            with session.transaction() as conn:
                has_more = contents.deliver(conn, name, patiently=patiently) and patiently
