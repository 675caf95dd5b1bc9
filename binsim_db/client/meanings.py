"""Changing what a loaded collection's attributes mean: its hierarchy, its titles, its bins and their weights."""

import logging
from typing import Any

from binsim_db import index
from binsim_db.core.bins import Wish, wish_texts
from binsim_db.core.concepts import NONE
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.words import fold
from binsim_db.formats.terms import read_hierarchy, read_titles
from binsim_db.formats.weights import read_weights
from binsim_db.postgres.session import Connection
from binsim_db.store import meanings, weights


def alter_meanings(conn: Connection, name: str, hierarchy: Any, titles: Any, bins: Any, count_once: Any) -> None:
    """Each may be None, which leaves it as it is, or the word "none", which removes it."""
    if hierarchy is not None:
        for remark in meanings.set_hierarchy(conn, name, {} if _is_none(hierarchy) else read_hierarchy(hierarchy)):
            logging.getLogger(__name__).warning(remark)
    if titles is not None:
        meanings.set_titles(conn, name, None if _is_none(titles) else read_titles(titles))
    if bins is not None:
        texts = wish_texts(bins)
        meanings.set_bins(conn, name, None if _is_none(texts) else list(map(Wish.parse, texts)))
    if count_once is not None:
        columns = tuple(IngestOptions(count_once=count_once).count_once)
        meanings.count_once(conn, name, () if _is_none(columns) else columns)


def alter_weights(conn: Connection, name: str, given: Any) -> None:
    is_word = isinstance(given, str) and fold(given) in (NONE, "rarity")
    if weights.write(conn, name, fold(given) if is_word else read_weights(given)):
        index.reweigh(conn, name)


def _is_none(given: Any) -> bool:
    word = given[0] if isinstance(given, tuple) and len(given) == 1 else given
    return isinstance(word, str) and fold(word) == NONE
