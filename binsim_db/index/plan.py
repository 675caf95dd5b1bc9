"""How a batch of objects is to be indexed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    bucket_size: int
    common_share: float  # A search merges the slices that are fuller than this before it counts them.
