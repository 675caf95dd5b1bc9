"""How the index's buckets and slices are numbered. The SQL functions `_base`, `_top` and `_first_slice` use these too.

A bucket's number is made of its collection, its segment, and its slot in that segment. Segment 0 has one bucket, which
holds the collection's unindexed objects.
"""

BUCKETS_PER_SEGMENT = 1 << 16
BUCKETS_PER_COLLECTION = 1 << 32
SLICES_PER_SEGMENT = 1 << 20  # one for each attribute that a collection may have


def unindexed_bucket(collection_id: int) -> int:
    return collection_id * BUCKETS_PER_COLLECTION


def segment_starts(collection_id: int) -> range:
    """The first bucket of each segment that the collection may have."""
    base = unindexed_bucket(collection_id)
    return range(base + BUCKETS_PER_SEGMENT, base + BUCKETS_PER_COLLECTION, BUCKETS_PER_SEGMENT)


def first_slice(first_bucket: int) -> int:
    return first_bucket // BUCKETS_PER_SEGMENT * SLICES_PER_SEGMENT
