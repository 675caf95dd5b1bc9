"""What whole-collection work returns. Importing this imports nothing heavy."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

lazy import pyarrow as pa

from binsim_db.core.results import NOTHING_BESIDE, Beside, require_pandas

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_matrix  # A named tuple evaluates its annotations, which would set off a lazy import.

type ClusterMethod = Literal["components", "butina"]
# It is called with the number of steps just done, and the number of steps in all.
type Progress = Callable[[int, int], None]


def no_progress(steps: int, total: int) -> None:
    """The default for every `progress` argument."""


@dataclass(frozen=True, slots=True)
class Neighbor:
    key: str
    rank: int
    neighbor: str
    similarity: float
    distance: float


@dataclass(frozen=True, slots=True)
class Pair:
    a: str
    b: str
    similarity: float
    distance: float


@dataclass(frozen=True, slots=True)
class Membership:
    key: str
    cluster: int


@dataclass(frozen=True, slots=True)
class Pick:
    """The last three are of its nearest earlier pick, and None if it can be compared with none."""

    rank: int
    key: str
    nearest: str | None
    similarity: float | None
    distance: float | None


class NeighborGraph(NamedTuple):
    """Row and column n of `distances` stand for `keys[n]`."""

    keys: list[str]
    distances: csr_matrix


class Stream[Row: (Neighbor, Pair)]:
    """Rows that are worked out as they are read. Each reading starts again, from the same snapshot."""

    def __init__(
        self,
        row_type: type[Row],
        parts: Callable[[], Generator[list[Any]]],
        beside: Beside = NOTHING_BESIDE,
    ) -> None:
        self._row_type: type[Row] = row_type
        self._parts, self._beside = parts, beside
        self.columns = [field.name for field in fields(row_type)] + beside.columns

    def __iter__(self) -> Iterator[Row]:
        with closing(self.tuples()) as tuples:
            for values in tuples:
                yield self._row_type(*values[: len(values) - len(self._beside.columns)])

    def __repr__(self) -> str:
        return f"<Stream of ({', '.join(self.columns)}): loop over it, or call to_pandas()>"

    def tuples(self) -> Generator[tuple[Any, ...]]:
        with closing(self.batches()) as batches:
            for batch in batches:
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    def batches(self) -> Generator[pa.RecordBatch]:
        schema = self._schema()
        with closing(self._parts()) as parts:
            for columns in parts:
                yield pa.record_batch(columns + self._fields_beside(columns), schema=schema)

    def _fields_beside(self, columns: list[Any]) -> list[list[Any]]:
        beside = self._beside
        count = len(beside.columns) // max(1, len(beside.by_key))
        shown = [[by_key[key] for key in columns[at].to_pylist()] for at, by_key in beside.by_key.items()]
        return [[values[field] for values in rows] for rows in shown for field in range(count)]

    def to_arrow(self) -> pa.Table:
        return pa.Table.from_batches(self.batches(), self._schema())

    def to_pandas(self) -> "pd.DataFrame":  # noqa: UP037 (The signature can be read without pandas.)
        require_pandas()
        return self.to_arrow().to_pandas()

    def _schema(self) -> pa.Schema:
        types: dict[Any, Any] = {str: pa.large_string(), int: pa.int64(), float: pa.float64()}
        own = [types[field.type] for field in fields(self._row_type)]
        sides = self._beside.by_key.values()
        further = [pa.null()] * len(self._beside.columns)
        if all(sides):
            further = [pa.infer_type(values) for by_key in sides for values in zip(*by_key.values(), strict=True)]
        return pa.schema(zip(self.columns, own + further, strict=True))
