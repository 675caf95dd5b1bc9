"""Why two objects score as they do, in words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from binsim_db.core.measures import ChosenMeasure
from binsim_db.core.messages import listed
from binsim_db.core.results import Comparison, Match
from binsim_db.core.safe_text import for_terminal
from binsim_db.core.text_table import table_lines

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
        indent = max(len(title) for title, _ in cells) + 2
        listing = [for_terminal(f"{title:<{indent}}{listed(names, NAMES_SHOWN) or '-'}") for title, names in cells]
        return "\n".join([*grid, "", *listing, "", *self.arithmetic()])

    def arithmetic(self) -> list[str]:
        n, measure = self.scores, self.chosen.measure
        if n.similarity is None or n.distance is None:
            return [f"{n.measure}: they know no counted attribute in common, so they cannot be compared."]
        values = {"q": n.q, "r": n.r, "s": n.s, "t": n.t, "p": n.q + n.r + n.s + n.t}
        numbers = {name: str(value) for name, value in values.items()}
        numbers |= {
            "t_symmetric": str(self.t_symmetric),
            "A": f"{self.chosen.a:g}",
            "B": f"{self.chosen.b:g}",
        }
        sides = {"distance": (measure.distance, n.distance), "similarity": (measure.similarity, n.similarity)}
        worked, derived = [], []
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
            # Our own formula, holding nothing but numbers.
            eval(filled, {"__builtins__": {}, "sqrt": abs, "min": min, "max": max})
        except ZeroDivisionError:
            return True
        return False


def remarks(
    matches: Sequence[Match],
    measure: str,
    is_empty: bool | None,
    ignored: list[str] | None,
    new_items: list[str],
    near_names: list[str],
) -> list[str]:
    said = [f'No object has the item "{item}".{near}' for item, near in zip(new_items, near_names, strict=False)]
    if len(new_items) > len(near_names):
        said.append(f"Nor has any: {listed(new_items[len(near_names) :])}.")
    if is_empty:
        said.append(f"The query is empty: it has no attribute that {measure} counts, so only empty objects match it.")
    if ignored:
        said.append(f"{measure} ignores symmetric attributes ({listed(ignored)}); --measure mixed counts them.")
    return said + thin_evidence(matches)


def thin_evidence(matches: Sequence[Match]) -> list[str]:
    thin = [match for match in matches if match.unknown > match.q + match.r + match.s + match.t]
    if not thin:
        return []
    fewest = max(thin, key=lambda match: match.unknown)
    known = fewest.q + fewest.r + fewest.s + fewest.t
    return [
        f'{len(thin):,} of the matches rest on few known attributes, "{fewest.key}" on {known} of '
        f"{known + fewest.unknown}. --min-known sets a floor."
    ]
