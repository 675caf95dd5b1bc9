"""What searches and look-ups return. Fields carry the SQL column names."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING, Any, cast
lazy from html import escape

from binsim_db.core.errors import BinsimError, NotFoundError
from binsim_db.core.messages import Message, listed, quoted
from binsim_db.core.text_table import cell_text, table_lines
from binsim_db.core.words import fold, suggestion

if TYPE_CHECKING:
    import pandas

ROWS_SHOWN = 60


@dataclass(frozen=True, slots=True)
class Match:
    rank: int
    key: str
    similarity: float
    distance: float
    q: int
    r: int
    s: int
    t: int
    unknown: int
    metadata: dict[str, Any]


@dataclass(frozen=True, slots=True)
class QueryMatch(Match):
    query: str


@dataclass(frozen=True, slots=True)
class ExplainedMatch(Match):
    shared: list[str]
    only_query: list[str]
    only_match: list[str]


@dataclass(frozen=True, slots=True)
class Recommendation(Match):
    example: str  # the liked example that it is nearest to, and was scored against


@dataclass(frozen=True, slots=True)
class Suggestion:
    rank: int
    attribute: str
    state: str  # the query's own: "absent" or "unknown"
    votes: int  # the neighbours that have it
    voters: int  # the neighbours that know it
    share: float
    best_similarity: float
    title: str | None = None


@dataclass(frozen=True, slots=True)
class Vote:
    value: Any
    votes: int
    share: float  # of the matches that have the field
    best_similarity: float


@dataclass(frozen=True, slots=True)
class QueryVote(Vote):
    query: str


@dataclass(frozen=True, slots=True)
class Comparison:
    """The scores are None if the two objects know no counted attribute in common."""

    measure: str
    similarity: float | None
    distance: float | None
    q: int
    r: int
    s: int
    t: int
    unknown: int


@dataclass(frozen=True, slots=True)
class Relation:
    rank: int
    attribute: str
    similarity: float
    distance: float
    q: int
    r: int
    s: int
    t: int
    unknown: int
    title: str | None = None


@dataclass(frozen=True, slots=True)
class StoredObject:
    key: str
    present: list[str]
    unknown: list[str]
    bits: str  # "?" where unknown
    metadata: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ListedObject:
    key: str
    present: list[str]
    unknown: list[str]
    metadata: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Outline:
    name: str
    measure: str
    attributes: int
    symmetric: int  # how many of the attributes are
    is_open: bool  # Each new item becomes an attribute.
    is_positional: bool  # The attributes are the bits of a hash or a fingerprint.
    fingerprint: str | None  # the type that its molecules or its FPS file gave
    fields: list[str]
    bins: list[dict[str, Any]]  # each with its field, cuts, attributes and ranks
    is_weighted: bool


@dataclass(frozen=True, slots=True)
class CollectionSummary:
    name: str
    measure: str
    objects: int
    attributes: int
    unindexed: int
    edits: int
    ungrouped: int
    departed: int


@dataclass(frozen=True, slots=True)
class CollectionInfo(CollectionSummary):
    data_bytes: int
    index_bytes: int
    segments: int


@dataclass(frozen=True, slots=True)
class Preloaded:
    objects: int
    bytes: int


@dataclass(frozen=True, slots=True)
class AttributeInfo:
    position: int
    name: str
    kind: str
    present_label: str | None
    absent_label: str | None
    present: int
    unknown: int
    frequency: float | None  # among the objects that know it
    title: str | None = None
    weight: float = 1.0


@dataclass(frozen=True, slots=True)
class MeasureInfo:
    name: str
    aliases: list[str]
    formula: str
    counted: str


def values_of(row: Match | Vote, *more: Any) -> tuple[Any, ...]:
    """A row's values and some more, to make a wider row from. Unlike `astuple`, it copies none of them."""
    return (*(getattr(row, name) for name in row.__match_args__), *more)


def require_pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise BinsimError("A data frame needs pandas: pip install pandas") from None
    return pandas


@dataclass(frozen=True)
class Beside:
    """Further columns, which show some metadata fields of the objects that a row names."""

    columns: list[str]
    by_key: dict[int, dict[str, tuple[Any, ...]]]  # for each place in a row where a key stands

    def extended(self, row: tuple[Any, ...]) -> tuple[Any, ...]:
        return sum((by_key[row[column]] for column, by_key in self.by_key.items()), row)


NOTHING_BESIDE = Beside([], {})


class Rows[Row](list[Row]):
    """A list that prints as a table, in a terminal and in a notebook."""

    def __init__(self, row_type: type[Row], rows: Iterable[Row] = (), beside: Beside = NOTHING_BESIDE) -> None:
        super().__init__(rows)
        names = (field.name for field in fields(cast(Any, row_type)))
        self._own_columns = sorted(names, key=lambda name: name != "query")
        if "title" in self._own_columns and not any(map(attrgetter("title"), self)):
            self._own_columns.remove("title")
        self._beside = beside
        self.remarks: list[Message] = []  # what a reader of a vote, or of many searches, should know

    @property
    def columns(self) -> list[str]:
        return self._own_columns + self._beside.columns

    def tuples(self) -> Iterator[tuple[Any, ...]]:
        return map(self._beside.extended, map(attrgetter(*self._own_columns), self))

    def spread(self) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        """The columns and the rows, with a column for each metadata field at the end, in place of `metadata`."""
        if "metadata" not in self._own_columns:
            return self.columns, self.tuples()
        own = [name for name in self.columns if name != "metadata"]
        rows: list[Any] = self
        names = sorted({name for row in rows for name in row.metadata})
        headers = [f"metadata:{name}" if name in own else name for name in names]
        read = attrgetter(*own)
        return own + headers, ((*read(row), *map(row.metadata.get, names)) for row in rows)

    def to_pandas(self) -> "pandas.DataFrame":  # noqa: UP037 (The signature can be read without pandas.)
        return require_pandas().DataFrame(self.tuples(), columns=self.columns)

    def __repr__(self) -> str:
        return "\n".join([*table_lines(self.columns, self._shown()), *self._rest()])

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Iterable[object]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell_text(cell))}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(line("td", row) for row in self._shown())
        # The classes keep a notebook from typesetting text between dollar signs.
        opening = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}{line('th', self.columns)}{body}</table>{''.join(self._rest())}"

    def _shown(self) -> Iterator[tuple[Any, ...]]:
        return islice(self.tuples(), ROWS_SHOWN)

    def _rest(self) -> list[str]:
        return [f"... and {len(self) - ROWS_SHOWN:,} more"] if len(self) > ROWS_SHOWN else []


class Matches[AnyMatch: Match](Rows[AnyMatch]):
    def tally(self, field: str) -> Rows[Vote]:
        """Count a metadata field's values over just these matches."""
        if not self:
            return Rows(Vote)
        read = field_reader(field, sorted({name for match in self for name in match.metadata}), "match")
        return tally(self, lambda match: read(match.metadata))


def field_reader(field: str, names: Sequence[str], holder: str) -> Callable[[dict[str, Any]], Any]:
    """A function that takes a field out of metadata, in any of its spellings among `names`."""
    spellings = [name for name in names if fold(name) == fold(field)]
    if not spellings:
        known = f" The fields are: {listed(names, 12)}." if names else " There is no metadata."
        raise NotFoundError(f"No {holder} has the metadata field {quoted(field)}.{suggestion(field, names) or known}")
    return lambda metadata: next((metadata[name] for name in spellings if name in metadata), None)


def tally(matches: Iterable[Match], value_of: Callable[[Match], Any]) -> Rows[Vote]:
    """Counts the values other than None. Of values with equal counts, the nearer match's comes first."""
    voters: dict[str, list[tuple[Any, float]]] = {}
    for match in matches:
        if (value := value_of(match)) is not None:
            same = fold(value) if isinstance(value, str) else json.dumps(value, sort_keys=True)
            voters.setdefault(same, []).append((value, match.similarity))
    total = sum(map(len, voters.values()))
    groups = sorted(voters.values(), key=len, reverse=True)
    return Rows(Vote, (Vote(g[0][0], len(g), len(g) / total, max(s for _, s in g)) for g in groups))
