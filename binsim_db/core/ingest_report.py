"""How an input was read, and what became of its objects."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from binsim_db.core.messages import NAMES_SHOWN, Message, counted, listed


def briefly(names: Sequence[str], room: int = 80) -> str:
    """As many of the names as fit in a line's room, and how many more there are."""
    return next(
        (text for most in range(NAMES_SHOWN, 1, -1) if len(text := listed(names, most)) <= room), listed(names, 1)
    )


@dataclass(frozen=True)
class ColumnRole:
    name: str
    role: str  # the option that gives a column this role, such as id, asymmetric, metadata or ignore
    examples: list[str]  # the first few of its distinct cells


@dataclass(repr=False)
class IngestReport:
    """Its text is the summary that `binsim ingest` prints."""

    collection: str
    dry_run: bool = False
    created: bool = False
    key: str | None = None  # where the keys came from; None when the objects were numbered
    asymmetric: list[str] = field(default_factory=list)  # the attributes that the input holds
    symmetric: list[str] = field(default_factory=list)
    metadata: list[str] = field(default_factory=list)
    new_attributes: int = 0
    unknown_cells: int = 0
    added: int = 0
    unchanged: int = 0
    replaced: int = 0
    merged: int = 0
    skipped: int = 0
    invalid: int = 0  # structures that could not be read, and were left out
    columns: list[ColumnRole] = field(default_factory=list)  # of the first table, in a dry run
    notes: list[Message] = field(default_factory=list)

    def note(self, text: str) -> None:
        if (message := Message(text)) not in self.notes:
            self.notes.append(message)

    def __str__(self) -> str:
        return self.summary()

    def outcome(self) -> str:
        """A few words on what the input holds."""
        objects = counted(self.added + self.unchanged + self.replaced + self.merged + self.skipped, "object")
        names = [*self.asymmetric, *self.symmetric]
        if all(name == str(position) for position, name in enumerate(names)):
            return f"{objects}, {counted(len(names), 'bit')} each"
        unknown = f", with {counted(self.unknown_cells, 'unknown cell')}" if self.unknown_cells else ""
        return f"{objects} and {counted(len(names), 'attribute')} ({briefly(names, 50)}){unknown}"

    def summary(self) -> Message:
        others = {"replaced": self.replaced, "merged": self.merged, "skipped": self.skipped, "invalid": self.invalid}
        outcome = f"{counted(self.added, 'object')} added, {self.unchanged:,} unchanged"
        outcome += "".join(f", {number:,} {word}" for word, number in others.items() if number)
        facts = {"key": self.key or "none, so the objects are numbered"}
        for title, names, noun in (
            ("asymmetric", self.asymmetric, "attribute"),
            ("symmetric", self.symmetric, "attribute"),
            ("metadata", self.metadata, "field"),
        ):
            if names:
                facts[title] = f"{counted(len(names), noun)}: {briefly(names)}"
        if self.new_attributes and not self.created:
            facts["new"] = counted(self.new_attributes, "attribute")
        facts["unknown"] = counted(self.unknown_cells, "cell")
        lines = ["Dry run: nothing was changed."] if self.dry_run else []
        lines.append(f"{self.collection}{' (new)' if self.created else ''}: {outcome}")
        lines += [f"  {title + ':':<12}{fact}" for title, fact in facts.items()]
        return Message("\n".join(lines + [note.marked for note in self.notes]))

    __repr__ = __str__
