"""The service itself, and what is the same for every collection."""

from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec

from binsim_db import NotFoundError
from binsim_db.core import limits
from binsim_db.core.results import MeasureInfo
from binsim_db.web.routing import route
from binsim_db.web.service import Call, Progress


@dataclass(frozen=True)
class About:
    """`can_plot` and `can_read_molecules` say whether matplotlib and RDKit are installed."""

    version: str
    read_only: bool
    can_plot: bool
    can_read_molecules: bool
    limits: dict[str, int]


@dataclass(frozen=True)
class Measures:
    measures: list[MeasureInfo]


@route("GET", "/about")
def about(call: Call) -> About:
    """What this service, and this token, can do."""
    stated = {name.lower(): value for name, value in vars(limits).items() if name.startswith("MAX_")}
    installed = find_spec("matplotlib") is not None, find_spec("rdkit") is not None
    return About(version("binsim_db"), call.right != "write", *installed, stated)


@route("GET", "/measures")
def measures(call: Call) -> Measures:
    """Every measure, with its formula."""
    return Measures(call.db.measures())


@route("GET", "/jobs/{id:name}")
def progress(call: Call, id: str) -> Progress:
    """How far the request that was sent with `job=ID` has come. It is found from its upload's end to its answer."""
    if (found := call.service.jobs.get((call.right, id))) is None:
        raise NotFoundError("No such job is running.")
    return found
