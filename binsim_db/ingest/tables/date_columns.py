"""Whether a column's dates have the day or the month first. One such as 31/01/2024 settles the rest."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import mask_of
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import DateOrder
from binsim_db.core.messages import quoted
from binsim_db.ingest.tables.dates import has_local_dates, iso_dates, orders_shown
from binsim_db.ingest.tables.table import Block


class DateColumns:
    def __init__(
        self,
        given: DateOrder | None,
        blocks: Callable[[], Iterable[Block]],
        cell_place: Callable[[Block, int, int], str],
    ) -> None:
        self._given, self._blocks, self._cell_place = given, blocks, cell_place
        self._shown: dict[int, set[DateOrder]] = {}

    def observe(self, block: Block, column: int) -> None:
        """A column that is observed at all must be so in every block that has local dates."""
        texts = block.texts.take(block.distinct(column)[0])
        self._shown.setdefault(column, set()).update(orders_shown(texts))

    def respelt(self, block: Block, column: int, texts: pa.Array) -> pa.Array:
        """`texts` are the distinct ones of the block's column."""
        if not has_local_dates(texts):
            return texts
        if column not in self._shown:
            for other in self._blocks():
                self.observe(other, column)
        given, shown = self._given, self._shown.get(column, set())
        if given and (not shown or given in shown):
            return iso_dates(texts, given)
        if len(shown) == 1 and not given:
            return iso_dates(texts, min(shown))
        dates = iso_dates(texts, "dmy")
        doubtful = mask_of(pc.not_equal(dates, iso_dates(texts, "mdy")))[block.distinct(column)[1]]
        for row in np.flatnonzero(doubtful)[:1]:
            cause = f"the dates are not in the order {given}" if given else "nothing settles the order of the dates"
            raise InputError(
                f"{self._cell_place(block, column, row)}: {cause}, such as {quoted(block.cell(column, row))}. "
                "Give --date-order dmy if the day comes first, or mdy."
            )
        return dates
