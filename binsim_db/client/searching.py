"""The one way in which the client searches."""

from binsim_db.core.results import Match
from binsim_db.core.search_options import SearchOptions
from binsim_db.postgres.session import Session
from binsim_db.store import search


def nearest(session: Session, name: str, options: SearchOptions) -> list[Match]:
    """What binsim.nearest gives, with the help of a preloaded copy if there is one."""
    copy = session.preloaded.get(name)
    return search.nearest(session.query, name, options) if copy is None else list(copy.nearest(options))
