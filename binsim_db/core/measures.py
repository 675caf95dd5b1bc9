"""The measures. Each formula stands here once; the SQL and the in-process kernels are made from it.

A formula is a Python expression over the counts `q`, `r`, `s`, `t`, their sum `p`, `t_symmetric`, the
weights `A` and `B`, and `sqrt`, `min` and `max`. Where one side is not given, it is 1 minus the other.
Where a formula divides by zero, the similarity is 1 if r + s = 0, and else 0.

The index asks one thing of a new measure: turning an r into a q, or an s into a t, never makes it worse.
"""

import re
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Measure:
    name: str
    counted: Literal["asymmetric", "all"]
    similarity: str | None = None
    distance: str | None = None
    aliases: tuple[str, ...] = ()
    lowest_similarity: int = 0
    falls_with_t: bool = False  # then an object's unknowns can flatter it, and bounds must allow for that

    @property
    def weighted(self) -> bool:
        return "A" in (self.similarity or "")

    def reads(self, *counts: str) -> bool:
        """Whether its formulas name any of these."""
        return not set(counts).isdisjoint(re.findall(r"\w+", self.formula))

    @property
    def signature(self) -> str:
        return f"{self.name}(A,B)" if self.weighted else self.name

    @property
    def formula(self) -> str:
        sides = {"distance": self.distance, "similarity": self.similarity}
        return "; ".join(f"{side} = {text}" for side, text in sides.items() if text)


MEASURES = (
    Measure("asymmetric", "asymmetric", distance="(r+s)/(q+r+s)", aliases=("jaccard", "tanimoto", "coherence")),
    Measure("symmetric", "all", distance="(r+s)/p", aliases=("simple_matching", "sokal_michener")),
    Measure("mixed", "all", distance="(r+s)/(q+r+s+t_symmetric)", aliases=("gower",)),
    Measure("hamming", "all", "(q+t)/p", distance="r+s"),
    Measure("rogers_tanimoto", "all", "(q+t)/(q+t+2*(r+s))"),
    Measure("hamann", "all", "(q+t-r-s)/p", lowest_similarity=-1),
    Measure("dice", "asymmetric", "2*q/(2*q+r+s)", aliases=("sorensen",)),
    Measure("cosine", "asymmetric", "q/sqrt((q+r)*(q+s))", aliases=("ochiai",)),
    Measure("tversky", "asymmetric", "q/(q+A*r+B*s)"),
    Measure("overlap", "asymmetric", "q/min(q+r,q+s)", aliases=("simpson", "max_confidence")),
    Measure("braun_blanquet", "asymmetric", "q/max(q+r,q+s)", aliases=("all_confidence",)),
    Measure("kulczynski", "asymmetric", "(q/(q+r)+q/(q+s))/2"),
    Measure("sokal_sneath", "asymmetric", "q/(q+2*(r+s))"),
    Measure("russell_rao", "asymmetric", "q/p", falls_with_t=True),
    Measure("phi", "asymmetric", "(q*t-r*s)/sqrt((q+r)*(q+s)*(r+t)*(s+t))", lowest_similarity=-1),
    Measure("yule", "asymmetric", "(q*t-r*s)/(q*t+r*s)", lowest_similarity=-1),
)

# Thresholds are inclusive within this, and distances that agree to this many places tie.
TOLERANCE = 1e-12
TIE_SCALE = 1e12


@dataclass(frozen=True)
class ChosenMeasure:
    """A measure as a caller named it, after the database has resolved the name."""

    measure: Measure
    label: str  # its main name, with any weights
    a: float = 1.0
    b: float = 1.0
