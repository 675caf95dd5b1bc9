"""An ingest's hierarchy, titles, bins and weights: what is settled before its objects are read, and what after."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from binsim_db.core.bins import Wish
from binsim_db.core.column_words import columns_named
from binsim_db.core.concepts import Concepts, Hierarchy, Titles
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.ingest_report import IngestReport, briefly
from binsim_db.core.messages import counted, option, quoted
from binsim_db.core.remembered import Traits
from binsim_db.core.words import fold
from binsim_db.formats.table import BitTable, ItemTable
from binsim_db.formats.terms import read_hierarchy, read_titles
from binsim_db.index import Holders
from binsim_db.ingest.coding import coded_rows
from binsim_db.ingest.coding.ancestors import Ancestors, check_columns_differ
from binsim_db.ingest.coding.bins import binned, with_values_as_metadata
from binsim_db.ingest.coding.codebook import Codebook
from binsim_db.ingest.coding.rows import CodedRows, InvalidRows
from binsim_db.ingest.reading import Reading
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog, meanings
from binsim_db.store.catalog import StoredCollection


class Meanings:
    """It reads the options' hierarchy and titles once, however often the input is tried."""

    def __init__(self, options: IngestOptions) -> None:
        self._hierarchy: Hierarchy | None = None if options.hierarchy is None else read_hierarchy(options.hierarchy)
        self._titles: Titles = {} if options.titles is None else read_titles(options.titles)
        self._wishes: dict[str, Wish] = {}
        self.ancestors: Ancestors | None = None

    def save_given(self, connection: Connection, stored: StoredCollection, report: IngestReport) -> StoredCollection:
        """Gives the collection as it is then: its stored objects may have gained attributes."""
        if self._hierarchy is not None:
            for remark in meanings.set_hierarchy(connection, stored.name, self._hierarchy):
                report.note(remark)
        if self._titles:
            meanings.set_titles(connection, stored.name, self._titles)
        return stored if self._hierarchy is None else catalog.require(connection, stored.name)

    def codebook(self, connection: Connection, name: str, stored: StoredCollection | None) -> Codebook:
        hierarchy, titles = (
            meanings.read_concepts(connection, stored.id) if stored and stored.has_concepts else ({}, {})
        )
        hierarchy = hierarchy if self._hierarchy is None else self._hierarchy
        concepts = Concepts(hierarchy, titles, self._titles) if hierarchy or titles or self._titles else None
        codebook = Codebook(connection, name, stored, concepts)
        self.ancestors = Ancestors(codebook, concepts) if concepts and concepts.has_hierarchy else None
        self._wishes = {}
        return codebook

    def coded_rows(
        self, table: Sheet | ItemTable | BitTable, reading: Reading, codebook: Codebook, options: IngestOptions
    ) -> Iterator[CodedRows | InvalidRows]:
        bins = reading.traits.remembered.bins
        # Only a sheet has columns that a pattern could be about.
        wishes = reading.wishes if isinstance(table, Sheet) else map(Wish.parse, options.bins)
        self._wishes |= {fold(wish.field): wish for wish in wishes}
        if self.ancestors and reading.traits.remembered.positional:
            raise InputError(f"{option('hierarchy')} does not apply to hashes or fingerprints.")
        if codebook.concepts:
            check_columns_differ(reading, codebook, table.source)
        if bins and isinstance(table, ItemTable):
            table = with_values_as_metadata(table, bins)
        parts = coded_rows(table, reading, codebook)
        parts = binned(parts, bins, codebook, table.source) if bins else parts
        return self.ancestors.completed(parts, table.source) if self.ancestors else parts

    def finish(
        self, holders: Holders, codebook: Codebook, traits: Traits, options: IngestOptions, report: IngestReport
    ) -> Traits:
        """Call it once the objects, the attributes and the traits are saved. It gives the traits as they are then."""
        wishes, once = self._new_wishes(traits), _counted_once(traits, list(options.count_once))
        for note in self._notes(codebook, wishes):
            report.note(note)
        name, extras = report.collection, traits.extras
        if options.dry_run or not (extras or wishes or once or traits.remembered.bins):
            return traits
        connection = holders.connection
        stored = catalog.require(connection, name)
        if extras.hierarchy and self._hierarchy is None:
            meanings.set_hierarchy(connection, name, extras.hierarchy)
        if extras.titles:
            own = {term: facts.title for term, facts in (self._hierarchy or {}).items() if facts.title}
            meanings.set_titles(connection, name, {**extras.titles, **own, **self._titles})
        if extras.weights or extras.shares or extras.other_weight != 1:
            meanings.restore_weights(connection, stored.id, extras)
        if wishes:
            meanings.set_bins(connection, name, [holders.with_cuts(stored, wish) for wish in wishes])
        if once != list(traits.remembered.counted_once):
            meanings.count_once(connection, name, once)
        meanings.share_out(connection, stored.id)
        return replace(traits, measure=catalog.require(connection, name).measure)

    def _new_wishes(self, traits: Traits) -> list[Wish]:
        """The same command may be run on later files. It then finds its bins, and must agree with them."""
        bins = {fold(each.field): each for each in traits.remembered.bins}
        for field, wish in self._wishes.items():
            exact = wish.exact_bin(wish.field)
            if wish.removes or (
                exact and field in bins and (exact.cuts, exact.ranks) != (bins[field].cuts, bins[field].ranks)
            ):
                raise InputError(
                    f"An ingest does not change the bins of {quoted(wish.field)}. Give {option('bins')} to `alter`."
                )
        return [wish for field, wish in self._wishes.items() if field not in bins]

    def _notes(self, codebook: Codebook, wishes: Sequence[Wish]) -> Iterator[str]:
        if self.ancestors and codebook.concepts:
            yield f"The hierarchy adds {counted(len(self.ancestors.implied()), 'ancestor')} to these attributes."
            own = (attribute.name for attribute in codebook.in_input.values() if attribute.kind == "asymmetric")
            if strangers := [name for name in own if not codebook.concepts.is_term(name)]:
                yield f"Not in the hierarchy, and so without ancestors: {briefly(strangers)}."
        if wishes:
            yield f"Cut into bins, for all the collection's objects: {briefly([wish.field for wish in wishes])}."


def _counted_once(traits: Traits, asked: Sequence[str]) -> list[str]:
    """The earlier columns, and those that are asked for. A pattern stands for the one-hot columns that it fits."""
    one_hot, columns = traits.remembered.one_hot, list(traits.remembered.counted_once)
    for name, found in columns_named(list(asked), {fold(name): nth for nth, name in enumerate(one_hot)}):
        if not found:
            raise InputError(f"{option('count_once')}: there is no one-hot column {quoted(name)}.")
        columns += [one_hot[nth] for nth in found if fold(one_hot[nth]) not in map(fold, columns)]
    return columns


def note_what_was_replaced(
    earlier: StoredCollection, traits: Traits, options: IngestOptions, report: IngestReport
) -> None:
    """Replacing a collection's contents takes these away, unless the options or an export bring them again."""
    lost = {
        "hierarchy": earlier.has_hierarchy and options.hierarchy is None and not traits.extras.hierarchy,
        "titles": earlier.has_concepts > earlier.has_hierarchy and options.titles is None and not traits.extras.titles,
        "bins": "bins" in earlier.reading and not options.bins and not traits.remembered.bins,
    }
    for name in filter(lost.__getitem__, lost):
        report.note(f"The collection's {name} went with its old contents; {option(name)} sets that again.")
