"""A copy of a collection's index in this process. It proposes keys, and the database decides."""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from binsim_db.analysis.arithmetic import make_rule
from binsim_db.analysis.copied import MOST_PROPOSED, CopiedPart, propose
from binsim_db.bits.batch import Batch, bytes_for, concatenate
from binsim_db.bits.sparse import SparseBits
from binsim_db.core.buckets import CHUNK_ROWS, HEAD_BITS
from binsim_db.core.errors import BinsimError, InputError
from binsim_db.core.measures import MEASURES, ChosenMeasure
from binsim_db.core.memory import default_budget
from binsim_db.core.messages import option
from binsim_db.core.results import Match, Preloaded
from binsim_db.core.search_options import SearchOptions, hex_bits
from binsim_db.postgres.session import Connection, Session
from binsim_db.store import catalog, proposals, search
from binsim_db.store.proposals import Origin, QueryOutline, Segment

SECONDS_BETWEEN_REFRESHES = 1.0
SAMPLED_OBJECTS = 200
ASKED_AFTER_A_WRONG_GUESS = 20
MOST_SPARE = 64
MOST_REMEMBERED_MEASURES = 100


@dataclass(frozen=True)
class _State:
    """A search reads this once, and a refresh replaces it whole."""

    origin: Origin | None = None
    parts: Sequence[CopiedPart] = ()
    about_copy: dict[str, Any] = field(default_factory=dict)
    seen: frozenset[Segment] = frozenset()  # the index's segments, also those that the budget had no room for
    fingerprint_order: bool = False
    # For each spelling of a measure, the outline of some query that knew all. Another such differs only in its ones.
    outlines: dict[str | None, QueryOutline] = field(default_factory=dict)


class IndexCopy:
    def __init__(self, session: Session, name: str, max_bytes: int | None) -> None:
        if max_bytes is not None and (isinstance(max_bytes, str) or not max_bytes >= 0):
            raise InputError(f"{option('max_bytes')} must be a number of bytes, not {max_bytes!r}.")
        self.name, self._session = name, session
        self._max_bytes = default_budget() if max_bytes is None else max_bytes
        self._state = _State()
        self._refreshing = threading.Lock()
        self._refresher: threading.Thread | None = None
        self._next_refresh = 0.0
        # Threads may race on these two, which only steer speed.
        self._to_ask = 0
        self._spare = 0.0  # how many more keys than k to propose, for objects that have left since they were copied

    def size(self) -> Preloaded:
        parts = self._state.parts
        return Preloaded(sum(map(len, parts)), sum(part.bytes for part in parts))

    def nearest(self, options: SearchOptions) -> list[Match]:
        state, query = self._state, self._session.query
        k = options.most_matches
        if options.among is not None or not (k is None or 0 < k <= MOST_PROPOSED // 4):
            return search.nearest(query, self.name, options)
        outline = self._outline(state, options) if state.parts else None
        if not (outline and state.origin and (outline.collection_id, outline.generation) == state.origin[:2]):
            self._refresh_soon()
            return search.nearest(query, self.name, options)

        is_filtered = options.where or options.filter or options.require or options.exclude
        if k is not None:
            k += (
                (options.key is not None)
                + round(self._spare * (1 + k / MOST_SPARE))
                + (3 * k + 20 if is_filtered else 0)
            )
        chosen = ChosenMeasure(MEASURES[outline.measure - 1], "", outline.a, outline.b)
        rule = make_rule(chosen, options.min_similarity, options.max_distance, options.min_known)
        if (proposed := propose(state.parts, rule, outline, k, options.with_ties)) is None:
            return search.nearest(query, self.name, options)
        matches, shortfall = proposals.nearest(query, self.name, options, state.about_copy, outline, *proposed)
        if shortfall == "question":
            state.outlines.clear()
            self._to_ask = ASKED_AFTER_A_WRONG_GUESS
        elif shortfall == "segments":
            self._refresh_soon()
        elif not is_filtered:
            self._spare = min(2 * self._spare + 1, MOST_SPARE) if shortfall else self._spare * 0.999
        return matches

    def _outline(self, state: _State, options: SearchOptions) -> QueryOutline | None:
        """It is guessed where that saves a round trip. The database checks it either way."""
        like = state.outlines.get(options.measure)
        if like and self._to_ask <= 0 and (ones := _plain_ones(state, like.width, options)) is not None:
            return like.with_ones(ones)
        self._to_ask -= 1
        outline = proposals.outline(self._session.query, self.name, options)
        is_plain = options.present is None and outline and outline.knows_all
        if outline and is_plain and len(state.outlines) < MOST_REMEMBERED_MEASURES:
            state.outlines[options.measure] = outline
        return outline

    def _refresh_soon(self) -> None:
        if time.monotonic() < self._next_refresh or (self._refresher and self._refresher.is_alive()):
            return
        self._next_refresh = time.monotonic() + SECONDS_BETWEEN_REFRESHES
        if self._session.concurrent:
            self._refresher = threading.Thread(target=self._try_to_refresh, name="binsim preload", daemon=True)
            self._refresher.start()
        else:
            self._try_to_refresh()

    def _try_to_refresh(self) -> None:
        try:
            self.refresh()
        except BinsimError as error:  # The search reports what matters to its caller, and a later one tries again.
            logging.getLogger(__name__).debug("A preloaded collection could not be refreshed: %s", type(error).__name__)

    def refresh(self) -> None:
        """Drops the copies of segments that are gone, and copies new ones as far as the budget allows."""
        with self._refreshing, self._session.transaction(snapshot=True) as conn:
            if (found := proposals.origin_and_segments(conn, self.name)) is None:
                return
            origin, segments = found
            seen = frozenset(segments)
            if (origin, seen) == (self._state.origin, self._state.seen):
                return
            parts = [p for p in self._state.parts if origin == self._state.origin and seen.issuperset(p.segments)]
            lacking = seen.difference(segment for part in parts for segment in part.segments)
            # A small part is copied again with what is new, as the digits of a counter carry, so parts stay few.
            count = sum(segment.objects for segment in lacking)
            while parts and len(parts[-1]) <= min(count, CHUNK_ROWS // 4):
                count += len(parts[-1])
                lacking |= set(parts.pop().segments)
            self._publish(conn, origin, parts, frozenset())
            self._copy(conn, origin, parts, [segment for segment in segments if segment in lacking])
            self._publish(conn, origin, parts, seen)

    def _copy(self, conn: Connection, origin: Origin, parts: list[CopiedPart], lacking: list[Segment]) -> None:
        collection, weights = proposals.as_stored(conn, self.name)
        sample = list(proposals.objects_of(conn, collection, lacking, SAMPLED_OBJECTS)) if lacking else []
        bytes_each = _bytes_each(concatenate(sample)) if sample and collection.width else 0.0
        while lacking and bytes_each:
            room = self._max_bytes - sum(part.bytes for part in parts)
            chosen: list[Segment] = []
            count = 0
            for segment in lacking:
                if (count + segment.objects) * bytes_each <= room and (
                    not chosen or count + segment.objects <= CHUNK_ROWS
                ):
                    chosen.append(segment)
                    count += segment.objects
            if not chosen:
                return
            if batches := list(proposals.objects_of(conn, collection, chosen)):
                batch = concatenate(batches)
                del batches
                part = CopiedPart(chosen, batch, collection.symmetric_mask, weights)
                if part.bytes > room:
                    bytes_each = 1.01 * part.bytes / count
                    continue
                parts.append(part)
                self._publish(conn, origin, parts, frozenset())
            lacking = [segment for segment in lacking if segment not in chosen]

    def _publish(self, conn: Connection, origin: Origin, parts: list[CopiedPart], seen: frozenset[Segment]) -> None:
        parts.sort(key=len, reverse=True)
        copied = [segment for part in parts for segment in part.segments]
        about_copy = proposals.copy_values(origin, copied, proposals.next_transaction(conn))
        self._state = _State(origin, tuple(parts), about_copy, seen, catalog.require(conn, self.name).fingerprint_order)


def _plain_ones(state: _State, width: int, options: SearchOptions) -> bytes | None:
    """The ones of a query that is a copied object or plain bits. The database refuses whatever is wrong with it."""
    if options.key is not None:
        return next((ones for part in state.parts if (ones := part.ones_of(options.key)) is not None), None)
    bits = options.bits
    if options.int64 is not None:
        bits = f"{int(options.int64) % 2**64:064b}"
    elif options.hex is not None:
        bits = hex_bits(options.hex, width, fingerprint_order=state.fingerprint_order)
    if bits is None or len(bits) != width or options.unknown or bits.encode().translate(None, b"01"):
        return None
    return (int(bits, 2) << -width % 8).to_bytes(bytes_for(width))


def _bytes_each(sample: Batch) -> float:
    """About what an object takes in a copy: its bits by rows and again by slices, its key, and a dozen numbers."""
    if isinstance(sample.present, SparseBits):
        bits = 2 * bytes_for(HEAD_BITS) + 8 * sample.ones / len(sample)
    else:
        bits = (2 + (sample.unknown is not None)) * 8 * bytes_for(bytes_for(sample.width))
    return float(bits + sample.keys.nbytes / len(sample) + 96)
