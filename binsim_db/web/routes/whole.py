"""Work that compares every object with every other."""

import tempfile
import threading
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path

from pydantic import Field
from starlette.responses import Response

from binsim_db import Collection, LimitError, Pair, Rows
from binsim_db.analysis.results import ClusterMethod
from binsim_db.core import limits
from binsim_db.core.messages import option
from binsim_db.web.bodies import COMPARING, FILTERS, THRESHOLD, ComparingBody, ThresholdBody
from binsim_db.web.rendering import Format, download
from binsim_db.web.routing import COLLECTION, route
from binsim_db.web.service import Call

KEYS_PER_GROUP = 100

_drawing = threading.Lock()  # matplotlib's settings belong to the whole process.


class Cluster(ThresholdBody):
    method: ClusterMethod = "components"
    fields: list[str] = Field([], description="Metadata fields to show beside the keys in a download.")
    limit: int = Field(100, ge=1, le=limits.MAX_PAGE_ROWS, description="So many of the largest groups.")


@dataclass(frozen=True)
class Group:
    """`keys` are the first hundred."""

    cluster: int
    size: int
    keys: list[str]


@dataclass(frozen=True)
class Groups:
    """Of all the `objects`, `grouped` are in one of the `total` groups of two or more."""

    groups: list[Group]
    total: int
    grouped: int
    objects: int


@dataclass(frozen=True)
class Pairs:
    pairs: list[Pair]


@dataclass(frozen=True)
class Matrix:
    """Similar objects stand together. A row's object is the query, and null means that a pair cannot be compared."""

    keys: list[str]
    measure: str
    distances: list[list[float | None]]


@route("POST", COLLECTION + "/cluster", lane="long")
def cluster(call: Call, name: str, body: Cluster, format: Format = "json") -> Groups | Response:
    """Groups of near-duplicates at a threshold, the largest first. A download has every object's cluster."""
    members = call.collection(name).cluster(
        method=body.method,
        fields=() if format == "json" else body.fields,
        progress=call.progress.advance,
        **body.given(THRESHOLD),
    )
    if format != "json":
        return download(f"{name}-groups", format, *members.spread())
    groups = []
    for number, rows in groupby(members, lambda member: member.cluster):
        if len(keys := [member.key for member in rows]) > 1:
            groups.append(Group(number, len(keys), keys[:KEYS_PER_GROUP]))
    return Groups(groups[: body.limit], len(groups), sum(group.size for group in groups), len(members))


@route("POST", COLLECTION + "/pairs", lane="long")
def pairs(call: Call, name: str, body: ThresholdBody, format: Format = "json") -> Pairs | Response:
    """Each pair of objects within a threshold, once."""
    stream = call.collection(name).pairs(progress=call.progress.advance, **body.given())
    with closing(stream.tuples()) as tuples:
        rows = Rows(Pair, (Pair(*row) for row in islice(tuples, limits.MAX_SERVED_ROWS + 1)))
    if len(rows) > limits.MAX_SERVED_ROWS:
        raise LimitError(f"There are more than {limits.MAX_SERVED_ROWS:,} pairs. Give a closer threshold, or a filter.")
    return Pairs(rows) if format == "json" else download(f"{name}-pairs", format, *rows.spread())


@route("POST", COLLECTION + "/matrix", lane="long")
def matrix(call: Call, name: str, body: ComparingBody, format: Format = "json") -> Matrix | Response:
    """The distance between every two objects, in the order of a heat map."""
    collection = call.collection(name)
    _check_size(collection, body)
    found = collection.matrix(progress=call.progress.advance, **body.given())
    order = found.clustered_order()
    keys = [found.keys[row] for row in order]
    rows = [[None if cell != cell else cell for cell in row] for row in found.square()[order][:, order].tolist()]
    if format == "json":
        return Matrix(keys, found.measure, rows)
    return download(
        f"{name}-distances", format, ["", *keys], ([key, *row] for key, row in zip(keys, rows, strict=True))
    )


@route("POST", COLLECTION + "/plot", lane="long", files=("image/png",))
def plot(call: Call, name: str, body: ComparingBody) -> Response:
    """The heat map with its dendrogram, as PNG. It needs matplotlib on the server."""
    with tempfile.TemporaryDirectory() as folder, _drawing:
        path = call.collection(name).plot(Path(folder, "plot.png"), **body.given(COMPARING))
        return Response(path.read_bytes(), media_type="image/png")


def _check_size(collection: Collection, body: ComparingBody) -> None:
    most = limits.MAX_SERVED_MATRIX_OBJECTS
    if len(collection.objects(most + 1, **body.given(FILTERS))) > most:
        raise LimitError(
            f"A matrix or heat map can show {most:,} objects at most. Choose some with {option('where')} "
            f"or {option('among')}."
        )
