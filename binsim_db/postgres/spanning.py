"""A transaction that takes in the shards of a coordinator too. shards/two_phase.py has its steps."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from uuid import uuid4

from binsim_db.core.errors import BinsimError
from binsim_db.postgres import cancelling
from binsim_db.postgres.connections import parameters_of
from binsim_db.postgres.session import Session
from binsim_db.postgres.shards import addresses, direct, two_phase
from binsim_db.postgres.shards.addresses import Address
from binsim_db.postgres.shards.two_phase import Span


@contextmanager
def alone(session: Session, *, snapshot: bool = False, needs_schema: bool = True) -> Iterator[Span]:
    with session.transaction(snapshot=snapshot, needs_schema=needs_schema) as connection:
        yield Span(connection)


@contextmanager
def with_shards(session: Session, newcomers: Sequence[Address] | None = None) -> Iterator[Span]:
    """It has no shards in a single database, inside a caller's transaction, or for a role that may not reach them.

    Whoever changes the list of shards gives its `newcomers`, and has the list to themselves.
    """
    name, parameters = uuid4(), None
    if session.commits_by_itself():
        with session.transaction() as connection:
            if addresses.members(connection) or newcomers:
                session.look_at_shards(connection)
                two_phase.announce(connection, name)
                parameters = parameters_of(connection)
    if parameters is None:
        with alone(session) as span:
            yield span
        return
    is_finished = False
    try:
        with ExitStack() as stack:
            with session.transaction() as connection:
                two_phase.lock_shards(connection, is_exclusive=newcomers is not None)
                known = {each.identity: each for each in (*(newcomers or ()), *addresses.members(connection))}
                in_order = sorted(known.values(), key=lambda each: each.number or 0)
                shards = stack.enter_context(direct.connected(in_order, session.seconds_for_shards))
                for shard in shards:
                    stack.enter_context(cancelling.watching(shard.connection))
                stack.enter_context(session.watched(None, *(shard.connection for shard in shards)))
                span = Span(connection, shards, session.seconds_for_shards)
                home = two_phase.begin(span, name, may_adopt=newcomers is not None)
                yield span
                cancelling.check()
                two_phase.prepare(span, name, home)
            is_finished = two_phase.commit(shards, name, home)
    finally:
        if is_finished:
            with suppress(BinsimError), session.transaction() as connection:
                two_phase.forget(connection, name)
        else:
            two_phase.recover(parameters)
