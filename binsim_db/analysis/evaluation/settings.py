"""The measures, weights and values of k that are worth trying."""

from collections.abc import Sequence

import numpy as np

from binsim_db.analysis.evaluation.results import Weighting
from binsim_db.bits.weights import Weights
from binsim_db.core.measures import MEASURES
from binsim_db.core.search_options import DEFAULT_K

# Each of these ranks a query's matches as `asymmetric` or `symmetric` does, hamming only where all is known.
SAME_ORDER = frozenset({"dice", "sokal_sneath", "rogers_tanimoto", "hamann", "hamming"})
# The order of a query's matches depends only on the ratio of Tversky's two weights.
TVERSKY_WEIGHTS = ("1,0.5", "1,0.2", "1,0.1", "1,0.05", "1,0.02", "1,0.005", "0.3,1", "0.05,1")
USUAL_KS = (1, 3, 5, DEFAULT_K, 15, 25, 50)


def usual_measures(symmetric_mask: str) -> list[str]:
    has_asymmetric, has_symmetric = "0" in symmetric_mask, "1" in symmetric_mask
    names = []
    for measure in MEASURES:
        applies = has_asymmetric or measure.counted == "all"
        needs_both_kinds = "t_symmetric" in measure.formula
        if applies and measure.name not in SAME_ORDER and ((has_asymmetric and has_symmetric) or not needs_both_kinds):
            names += [f"{measure.name}({pair})" for pair in TVERSKY_WEIGHTS] if measure.weighted else [measure.name]
    return names


def usual_ks(objects: int) -> list[int]:
    """A vote of more than half of the objects says little of any one query."""
    return [k for k in USUAL_KS if k in (1, DEFAULT_K) or 2 * k <= objects]


def name_of_stored(weightings: dict[Weighting, Weights | None], width: int) -> Weighting:
    """The collection's own weights go by another name if they are the same as those."""

    def values(weights: Weights | None) -> np.ndarray:
        return np.ones(width) if weights is None else weights.units * weights.unit

    names: Sequence[Weighting] = ("none", "rarity", "stored")
    return next(name for name in names if np.allclose(values(weightings[name]), values(weightings["stored"]), 1e-9, 0))
