"""Turns an error's guesses into advice, by trying each on a sample of the input."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import first_rows
from binsim_db.bits.sparse import as_sparse
from binsim_db.core.advice import Advice, Guess
from binsim_db.core.errors import BinsimError, ConflictError, InputError, NotFoundError
from binsim_db.core.ingest_options import READING_OPTIONS, IngestOptions
from binsim_db.core.messages import options_in
from binsim_db.formats import Source
from binsim_db.formats.table import TEXT_TABLE_OPTIONS, Expected, Table, TextBlock, TextTable
from binsim_db.ingest.coding.rows import CodedRows

MOST_ADVICE, MOST_STEPS, MOST_TRIALS = 2, 5, 24
FEWEST_ROWS, MOST_ROWS, MOST_CELLS = 100, 20_000, 1_000_000
# A sample loads in many a wrong encoding, so a trial says nothing of that option. The others left out destroy data.
_WORTH_TRYING = (READING_OPTIONS | {"append"}) - {"encoding"}
_ADDED_TO = frozenset({"where", "metadata", "ignore", "true", "false", "missing", "literal", "asymmetric"})

# Reads the sources by the options, and changes nothing. It gives words for what they hold, and their objects.
type Trial = Callable[[Sequence[Source], IngestOptions], tuple[str, list[CodedRows]]]


@contextmanager
def advising(
    trial: Trial, sources: Sequence[Source], opened: Sequence[Source], options: IngestOptions
) -> Iterator[None]:
    """Adds advice to an error in reading. `opened` grows as the sources are read, so its last one has failed."""
    try:
        yield
    except (InputError, ConflictError, NotFoundError) as error:
        if opened and _guesses(error):
            line = re.search(r", (?:line|row) (\d+)", error.message)
            chosen = list(dict.fromkeys([sources[0], opened[-1], *sources[len(opened) : len(opened) + 1]]))
            samples = [_Sample(source, int(line[1]) if line and source is opened[-1] else 0) for source in chosen]
            error.advise(_Search(trial, samples, len(chosen) == len(sources), options).advice(error))
        raise


def _guesses(error: BinsimError) -> list[Guess]:
    """Without any of its own, they are the options to which the message gives a value."""
    named = [(name, value) for name, value in options_in(error.cause) if value is not None and name in _WORTH_TRYING]
    return list(error.guesses) or [Guess("", {name: value}, is_layout=name == "format") for name, value in named]


class _Search:
    """A guess may lead to another error, whose guesses are then added to it."""

    def __init__(self, trial: Trial, samples: Sequence[_Sample], has_all: bool, options: IngestOptions) -> None:
        self._trial, self._samples, self._has_all = trial, samples, has_all
        self._given = options.given()
        self._layouts: set[str] = set()  # the outcomes of those that were proposed
        self._tried: list[Mapping[str, Any]] = [{}]

    def advice(self, error: BinsimError) -> list[Advice]:
        found: list[Advice] = []
        for advice in self._from(error, ()):
            found.append(advice)
            if len(found) == MOST_ADVICE:
                break
        return found

    def _from(self, error: BinsimError, earlier: Sequence[Guess]) -> Iterator[Advice]:
        """The first way through for each guess comes before any other, so that advice differs in its first step."""
        later = []
        for guess in _guesses(error) if len(earlier) < MOST_STEPS else ():
            ways = self._with([*earlier, guess])
            if first := next(ways, None):
                yield first
                later.append(ways)
        for ways in later:
            yield from ways

    def _with(self, guesses: Sequence[Guess]) -> Iterator[Advice]:
        added = _united(*(guess.options for guess in guesses))
        if added in self._tried or len(self._tried) > MOST_TRIALS:
            return
        self._tried.append(added)
        options = _united(self._given, added)
        try:
            outcome, parts = self._trial(self._samples, IngestOptions.of(options | {"progress": None}))
        except BinsimError as error:
            yield from self._from(error, guesses)
            return
        if any(guess.is_layout for guess in guesses):
            if not parts or not _can_be_compared(parts) or outcome in self._layouts:
                return
            self._layouts.add(outcome)
        is_whole = self._has_all and all(sample.is_whole for sample in self._samples)
        condition = " and ".join(guess.condition for guess in guesses if guess.condition)
        yield Advice(condition, added, options, outcome + ("" if is_whole else " from the first rows"))


def _united(*sets: Mapping[str, Any]) -> dict[str, Any]:
    united: dict[str, Any] = {}
    for options in sets:
        for name, value in options.items():
            is_added = name in _ADDED_TO and united.get(name)
            united[name] = list(dict.fromkeys([*_listed(united[name]), *_listed(value)])) if is_added else value
    return united


def _listed(value: Any) -> Sequence[Any]:
    return [value] if isinstance(value, str) else value


def _can_be_compared(parts: Sequence[CodedRows]) -> bool:
    """Whether the objects differ, and yet have something in common. A handful need not."""
    present = as_sparse(max((part.block.present for part in parts), key=len))
    differ = parts[-1].width > 1 and (len(present) <= 2 or bool((present[1:] ^ present[:-1]).any()))
    rows, positions = present.cells()
    first = first_rows(positions, parts[-1].width)
    sharing = len(np.unique(rows[rows[first[positions]] < rows]))  # the objects that share with an earlier one
    return differ and (len(present) <= 5 or 20 * sharing >= len(present) - 1)


class _Sample:
    """A source that gives only the first rows of another, and the row that an error named."""

    def __init__(self, source: Source, line: int) -> None:
        self._source, self._line = source, line
        self._tables: dict[str, tuple[Any, list[Any], bool]] = {}
        self.is_whole = True

    @contextmanager
    def __call__(self, options: IngestOptions, expected: Expected) -> Iterator[Table]:
        """A table of text is read only once for all the options that leave its cells alone."""
        about_file = {name: value for name, value in options.given().items() if name not in TEXT_TABLE_OPTIONS}
        key = repr((about_file, expected))
        if key not in self._tables or not isinstance(self._tables[key][0], TextTable):
            with self._source(options, expected) as table:
                self._tables[key] = table, *self._first_rows(table)
        table, blocks, self.is_whole = self._tables[key]
        yield replace(table, blocks=iter(blocks))

    def _first_rows(self, table: Table) -> tuple[list[Any], bool]:
        room = MOST_ROWS
        if isinstance(table, TextTable):
            room = min(MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // max(1, len(table.names))))
        blocks, is_whole = [], True
        for block in table.blocks:
            lines = block.locations.numbers
            rows = np.flatnonzero((np.arange(len(lines)) < room) | (lines == self._line))
            if len(rows):
                blocks.append(block if len(rows) == len(lines) else _taken(block, rows))
            room -= len(lines)
            is_whole = room >= 0
            if not is_whole and len(lines) and lines[-1] >= self._line:
                break
        return blocks, is_whole


def _taken(block: Any, rows: np.ndarray) -> Any:
    if isinstance(block, TextBlock):
        used, codes = np.unique(block.codes[:, rows], return_inverse=True)
        return TextBlock(codes.reshape(-1, len(rows)), block.texts.take(used), block.locations.take(rows))
    changes = {"locations": block.locations.take(rows)}
    for entry in fields(block):
        if isinstance(values := getattr(block, entry.name), pa.Array | np.ndarray):
            changes[entry.name] = values[rows] if isinstance(values, np.ndarray) else values.take(rows)
    return replace(block, **changes)
