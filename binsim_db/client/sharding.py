"""Gives a coordinator a list of shards. Spreading out, moving a shard and adding some are all this one change."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from math import gcd
from uuid import UUID

from binsim_db.core.errors import BinsimError, InputError, LimitError, ServerError
from binsim_db.core.limits import MAX_SHARDS
from binsim_db.core.messages import option, quoted
from binsim_db.index import holders, maintenance
from binsim_db.postgres import revision, schema, spanning
from binsim_db.postgres.connections import Connection, connect_to, parameters_of
from binsim_db.postgres.session import Session
from binsim_db.postgres.shards import addresses, two_phase
from binsim_db.postgres.shards.addresses import Address
from binsim_db.postgres.shards.direct import Shard
from binsim_db.postgres.shards.two_phase import Span
from binsim_db.postgres.urls import configured_url, parse_url
from binsim_db.store import catalog, shares, sites

USUAL_SECONDS, MOST_SECONDS = 30, 86_400

# From the shards that there are and those that were given, the shards that there shall be.
type Choice = Callable[[list[Address], list[Address]], list[Address]]


def just_these(present: list[Address], given: list[Address]) -> list[Address]:
    return given or present


def also_these(present: list[Address], given: list[Address]) -> list[Address]:
    _require_shards(present)
    return present + [address for address in given if address.number is None]


def in_place_of(number: int) -> Choice:
    def choose(present: list[Address], given: list[Address]) -> list[Address]:
        _require_shards(present)
        if number not in range(len(present)):
            raise InputError(f"There is no shard {number}. They are numbered from 0 to {len(present) - 1}.")
        return [*present[:number], *given, *present[number + 1 :]]

    return choose


def _require_shards(present: list[Address]) -> None:
    if not present:
        raise InputError("This database has no shards. Give their addresses to `binsim db shard`.")


def change_shards(session: Session, urls: Sequence[str], choose: Choice, timeout: int | None) -> None:
    if len(urls) > MAX_SHARDS:
        raise LimitError(f"A coordinator may have at most {MAX_SHARDS} shards.")
    if timeout is not None and timeout not in range(1, MOST_SECONDS + 1):
        raise InputError(f"{option('timeout')} must be from 1 to {MOST_SECONDS:,} seconds, not {timeout}.")
    if not session.commits_by_itself():
        raise InputError("Shards cannot be changed inside a transaction of yours. Give connect() a URL.")
    session.ensure_schema()
    with session.transaction() as conn:
        sites.check_coordinator(conn)
        two_phase.lock_shards(conn, is_exclusive=True)
        own, parameters = sites.site(conn), parameters_of(conn)
        if not (own.is_at_home and addresses.members(conn)):
            sites.install_proxy(conn)
    seconds = timeout or own.seconds or USUAL_SECONDS
    two_phase.recover(parameters, thorough=True, adopted=[])
    given = [_enlisted(url, own.identity) for url in urls]
    if two_phase.recover(parameters, thorough=True, adopted=given):
        given = [_enlisted(url, own.identity) for url in urls]  # That may have changed which of them are shards.
    try:
        present, wanted = _register(session, given, choose, seconds)
        if wanted != present or not own.is_at_home:
            with spanning.with_shards(session, [address for address in wanted if address.number is None]) as span:
                _spread(span, present, wanted, seconds)
    finally:
        with suppress(BinsimError), session.transaction() as conn:
            for address in addresses.read(conn):
                if address.number is None and two_phase.is_settled(address):
                    sites.forget_outsider(conn, address.identity)


def _enlisted(url: str, coordinator: UUID) -> Address:
    """Makes sure that a database can be a shard. It has a number if it is one of this coordinator's already."""
    if not url.strip():
        raise InputError("The address of a shard is empty.")
    given = parse_url(configured_url(url) or "")
    with closing(connect_to(given, "Check that its server runs, and the address.")) as conn:
        name, conninfo = addresses.resolved(given, conn)
        unnumbered = Address(coordinator, None, name, conninfo)
        with Shard(unnumbered, conn).blamed(), conn.transaction():
            revision.require_head(revision.installed(conn) or schema.install(conn))
            site = sites.site(conn)
            if site.identity == coordinator:
                raise ServerError("That is the coordinator itself. A shard must be another database.")
            if site.coordinator not in (None, coordinator):
                raise ServerError("It belongs to another coordinator, or is one.")
            sites.check_newcomer(conn)
    return replace(unnumbered, identity=site.identity, number=site.shard)


def _register(
    session: Session, given: list[Address], choose: Choice, seconds: int
) -> tuple[list[Address], list[Address]]:
    """Saves the new addresses of shards, and those of newcomers, so that a later command can find them all.

    It gives the shards that there are, and those that there shall be.
    """
    with session.transaction() as conn:
        two_phase.lock_shards(conn, is_exclusive=True)
        known = {address.identity: address for address in (*addresses.read(conn), *given)}
        present = sorted(
            (each for each in known.values() if each.number is not None), key=lambda each: each.number or 0
        )
        if [each.number for each in present] != list(range(sites.site(conn).shards or 0)):
            found = ", ".join(map(str, present)) or "none"
            raise InputError(f"Each of the coordinator's shards must be known by one address, and these are: {found}.")
        wanted = choose(present, given)
        if not wanted:
            raise InputError("Give the address of each shard.")
        if len(wanted) > MAX_SHARDS:
            raise LimitError(f"A coordinator may have at most {MAX_SHARDS} shards.")
        for nth, address in enumerate(wanted):
            if address.identity in (earlier.identity for earlier in wanted[:nth]):
                raise InputError(f"The database {address.name} is given as two shards. Each needs its own.")
        sites.save_addresses(conn, list(known.values()), seconds)
        if sites.site(conn).is_at_home:
            sites.check_shares(conn, [address.number for address in given if address.number is not None])
    return present, wanted


def _spread(span: Span, present: list[Address], wanted: list[Address], seconds: int) -> None:
    conn, by_identity = span.connection, {shard.address.identity: shard for shard in span.shards}
    sites.check_coordinator(conn)
    old = [shard for shard in span.shards if shard.address.number is not None]
    if [shard.address for shard in old] != present:
        raise ServerError("Another command changed the shards meanwhile. Nothing was changed by this one.")
    own = sites.site(conn)
    if not own.is_at_home:
        _check_none_is_ahead(conn, old)
    for keep_names in (False, True):  # The index's lock comes first, and may have to ask the present shards.
        collections = sites.collections(conn, keep_names=keep_names)
        for name, _ in collections:
            catalog.lock_index(conn, name)
    home = sites.make_home(conn)
    new = [by_identity[address.identity] for address in wanted]
    leaving = [shard for shard in old if shard not in new]
    numbered = [replace(address, number=number) for number, address in enumerate(wanted)]
    sites.save_addresses(conn, [*numbered, *(replace(shard.address, number=None) for shard in leaving)], seconds)
    for number, (address, shard) in enumerate(zip(numbered, new, strict=True)):
        if sites.identity_seen(conn, number) != str(address.identity):
            raise ServerError(f"{address} is another database to the coordinator than to this client.")
        with shard.blamed():
            sites.join(shard.connection, own.identity, home, number, len(new))
    changed = [_move(span, name, old if is_spread else None, new) for name, is_spread in collections]
    Span(conn, leaving).on_each(lambda shard: sites.leave(shard.connection))
    for collection_id in changed:  # Writers could go on until now, since what they write stays on the coordinator.
        shares.exclude_writers(conn, collection_id)
        shares.wait_for_long_reads(conn, collection_id)


def _check_none_is_ahead(conn: Connection, shards: list[Shard]) -> None:
    """A copy of a coordinator can take over later objects, but not if it lacks what their bits mean."""
    ours, dropped = sites.progress(conn), sites.dropped(conn)
    for shard in shards:
        with shard.blamed():
            for number, (edition, delivered) in sites.progress(shard.connection).items():
                own_edition, own_delivered = ours.get(number, (-1, 0))
                has_later_names = delivered > own_delivered and not (
                    sites.vocabulary(shard.connection, number) <= sites.vocabulary(conn, number)
                )
                if number not in dropped and (edition > own_edition or has_later_names):
                    raise ServerError(
                        f"It has writes to {quoted(shares.name_of(shard.connection, number))} that this coordinator "
                        "lacks.\nRestore them all from one moment, or export from each shard and load that anew."
                    )


def _move(span: Span, name: str, old: list[Shard] | None, new: list[Shard]) -> int:
    """`old` is None for a collection whose objects are still on the coordinator. It gives the collection's id."""
    conn = span.connection
    logging.getLogger("binsim_db.waiting").info(f"Moving the objects of {quoted(name)}.")
    collection_id = catalog.require(conn, name).id
    if old is None:
        shares.exclude_writers(conn, collection_id)
        sites.mark_as_spread(conn, collection_id)
    shares.note_load(conn, collection_id)
    newcomers = [shard for shard in new if shard not in (old or ())]
    holders.deliver_catalog(replace(span, shards=[*(old or ()), *newcomers]), name, newcomers, whole=True)
    with new[0].blamed():  # The coordinator's may gain items meanwhile.
        collection = catalog.require(new[0].connection, name)
    for number, target in enumerate(new):
        if old is None:
            sources = None
        else:  # The two numbers come from one hash, so they leave the same remainder by any divisor of both counts.
            divisor = gcd(len(old), len(new))
            sources = [each for was, each in enumerate(old) if (was - number) % divisor == 0 and each != target]
        holders.copy_share(sources, conn, target, collection, number, len(new))

    def tidy(shard: Shard) -> None:
        if shard not in newcomers:
            shares.delete_unless(shard.connection, collection_id, shares.belonging_on(new.index(shard), len(new)))
        maintenance.optimize(shard.connection, name)

    Span(conn, new).on_each(tidy)
    if old is None:
        shares.clear_objects(conn, collection_id)
    return collection_id
