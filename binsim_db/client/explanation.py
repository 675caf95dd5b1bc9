"""Why two objects score as they do, in words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from binsim_db.core.concepts import with_title
from binsim_db.core.measures import ChosenMeasure
from binsim_db.core.messages import Message, listed, option
from binsim_db.core.results import Comparison, ExplainedMatch, Match, Matches, values_of
from binsim_db.core.safe_text import for_terminal
from binsim_db.core.search_options import SearchOptions
from binsim_db.core.text_table import table_lines
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog, meanings, search
from binsim_db.store.search import Cells, QueryFacts

NAMES_SHOWN = 25


@dataclass(frozen=True, repr=False)
class Explanation:
    a: str
    b: str
    chosen: ChosenMeasure
    scores: Comparison
    both: list[str]
    only_a: list[str]
    only_b: list[str]
    neither: list[str]
    unknown: list[str]
    left_out: list[str]  # symmetric attributes, under a measure that does not count them
    t_symmetric: int
    sums: list[float] | None = None  # what q, r, s, t and t_symmetric weigh, under weights
    titles: dict[str, str] = field(default_factory=dict, kw_only=True)  # of the names that its text shows

    def __repr__(self) -> str:
        n = self.scores
        grid = table_lines(
            ["", f"{self.b} = 1", f"{self.b} = 0"],
            [[f"{self.a} = 1", f"q = {n.q}", f"r = {n.r}"], [f"{self.a} = 0", f"s = {n.s}", f"t = {n.t}"]],
        )
        cells = [
            ("q: both", self.both),
            (f"r: only {self.a}", self.only_a),
            (f"s: only {self.b}", self.only_b),
            ("t: neither", self.neither),
        ]
        others = [("unknown in either", self.unknown), ("not counted (symmetric)", self.left_out)]
        cells += [(title, names) for title, names in others if names]
        cells = [(title, [with_title(name, self.titles) for name in names]) for title, names in cells]
        indent = max(len(title) for title, _ in cells) + 2
        listing = [for_terminal(f"{title:<{indent}}{listed(names, NAMES_SHOWN) or '-'}") for title, names in cells]
        return "\n".join([*grid, "", *listing, "", *self.arithmetic()])

    def arithmetic(self) -> list[str]:
        n, measure = self.scores, self.chosen.measure
        if n.similarity is None or n.distance is None:
            return [f"{n.measure}: they know no counted attribute in common, so they cannot be compared."]
        q, r, s, t, t_symmetric = self.sums or (n.q, n.r, n.s, n.t, self.t_symmetric)
        values = {"q": q, "r": r, "s": s, "t": t, "p": q + r + s + t, "t_symmetric": t_symmetric}
        numbers = {name: f"{value:.4g}" if self.sums else str(value) for name, value in values.items()}
        numbers |= {"A": f"{self.chosen.a:g}", "B": f"{self.chosen.b:g}"}
        sides = {"distance": (measure.distance, n.distance), "similarity": (measure.similarity, n.similarity)}
        worked, derived = [], []
        if self.sums:
            worked.append("As sums of weights: " + ", ".join(f"{name} = {numbers[name]}" for name in "qrst"))
        for side, (formula, value) in sides.items():
            if formula is None:
                derived.append(f"{n.measure} {side} = 1 - {1 - value:.3f} = {value:.3f}")
                continue
            filled = re.sub(r"\w+", lambda word: numbers.get(word[0], word[0]), formula)
            worked.append(f"{n.measure} {side} = {formula} = {filled} = {value:.3f}")
            if self._divides_by_zero(filled):
                derived.append("(0/0 counts as similarity 1 if nothing differs, and else as 0.)")
        return worked + derived

    @staticmethod
    def _divides_by_zero(filled: str) -> bool:
        try:
            # This is our own formula, and it holds nothing but numbers.
            eval(filled, {"__builtins__": {}, "sqrt": abs, "min": min, "max": max})
        except ZeroDivisionError:
            return True
        return False


def explained_matches(query: search.Query, name: str, asked: SearchOptions) -> Matches[ExplainedMatch]:
    found = search.nearest(query, name, asked)
    cells = search.cells(query, name, asked, [match.key for match in found], name_all=False)
    rows = (ExplainedMatch(*values_of(match, *names[:3])) for match, names in zip(found, cells, strict=True))
    return Matches(ExplainedMatch, rows)


def explained_pair(conn: Connection, name: str, a: str, b: str, measure: str | None) -> Explanation:
    query, asked = search.within(conn), SearchOptions(key=a, measure=measure)
    chosen = catalog.choose_measure(conn, name, asked)
    (scores,) = search.compare(query, name, a, b, chosen.label)
    (cells,) = search.cells(query, name, asked, [b], name_all=True)
    return Explanation(a, b, chosen, scores, *cells, titles=meanings.titles(query, name, _names_shown(cells)))


def _names_shown(cells: Cells) -> list[str]:
    lists = (cells.shared, cells.only_query, cells.only_other, cells.neither, cells.unknown, cells.left_out)
    return [name for names in lists for name in names[:NAMES_SHOWN]]


def remarks_on_query(facts: QueryFacts) -> list[Message]:
    said = list(facts.about_new_items)
    if facts.knows_nothing:
        said.append(f"The query knows none of the attributes that {facts.measure} counts, so nothing can match it.")
    if facts.is_empty:
        said.append(
            f"The query is empty: it has no attribute that {facts.measure} counts, so only empty objects match it."
        )
    if facts.ignored:
        mixed = option("measure", "mixed")
        said.append(f"{facts.measure} ignores symmetric attributes ({listed(facts.ignored)}); {mixed} counts them.")
    return list(map(Message, said))


def thin_evidence(matches: Sequence[Match]) -> list[Message]:
    """A remark if some matches have more unknown attributes than known ones."""
    thin = [match for match in matches if match.unknown > match.q + match.r + match.s + match.t]
    if not thin:
        return []
    fewest = max(thin, key=lambda match: match.unknown)
    known = fewest.q + fewest.r + fewest.s + fewest.t
    example = f'"{fewest.key}" on {known} of {known + fewest.unknown}'
    return [
        Message(
            f"{len(thin):,} of the matches rest on few known attributes, {example}. {option('min_known')} sets a floor."
        )
    ]
