"""`binsim serve`."""

import os
from typing import Any

from binsim_db import connect
from binsim_db.cli.option_sets import takes
from binsim_db.cli.options import DatabaseOption
from binsim_db.web.options import READ_TOKEN_VARIABLE, TOKEN_VARIABLE, ServeOptions
lazy from binsim_db.web import server  # Its libraries are slow to import.


@takes("options", ServeOptions)
def serve(options: dict[str, Any], database: DatabaseOption = None) -> None:
    """Serve a JSON API and a page for browsers, and print the link that opens it."""
    # Tokens come from the environment, because other users can read a command's arguments.
    tokens = {"token": os.environ.get(TOKEN_VARIABLE), "read_token": os.environ.get(READ_TOKEN_VARIABLE)}
    with connect(database) as db:
        server.serve(db, ServeOptions.of(options | tokens), announce=lambda text: print(text, flush=True))
