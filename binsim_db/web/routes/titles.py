"""The titles of attributes. Other answers hold only their names."""

from dataclasses import dataclass

from binsim_db.web.bodies import Body
from binsim_db.web.routing import COLLECTION, route
from binsim_db.web.service import Call


class Named(Body):
    names: list[str]


@dataclass(frozen=True)
class Titles:
    titles: dict[str, str]


@route("POST", COLLECTION + "/titles")
def titles(call: Call, name: str, body: Named) -> Titles:
    """The title of each of these attributes or states that has one."""
    return Titles(call.collection(name).titles(body.names))
