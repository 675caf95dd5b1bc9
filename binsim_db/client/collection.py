"""One collection of a database."""

from binsim_db.client.analysis import Analysis
from binsim_db.client.contents import Contents
from binsim_db.client.search import Searching


class Collection(Searching, Analysis, Contents):
    """Get one from `Database.collection`. It holds only a name, so it always shows the current data."""
