"""How the index's buckets are numbered. The SQL takes these constants from here.

Each collection has a stretch of bucket numbers. Its lower half holds the segments that an ingest or `optimize` lays
out, one at each multiple of SEGMENT_STRIDE. Its upper half is the tail, where writes through SQL go.
"""

BUCKETS_PER_COLLECTION = 1 << 32
SEGMENT_STRIDE = 1 << 16
MOST_BUCKETS = 64_000  # in a segment; a slice of this many bits fills one page
HEAD_BITS = 2_048  # So many attributes are always stored as bits. Later ones may be listed, in objects and in slices.
BITS_PER_LISTED = 256  # A list takes the place of bits that hold fewer ones than one in so many.
BLOCK_BUCKETS = 1_000  # The tail is filled and indexed in blocks of this many.
# The size of an object under weights, in steps. A heavier one counts as this, which only loosens its bound.
LARGEST_SIZE = 1 << 29
MOST_HASH_WORDS = 4  # Hashes of up to so many 64-bit words get tables for near-duplicates.
FEWEST_GROUPED = 64_000  # Fewer objects than this are counted quickly enough with a bucket each.
CHUNK_ROWS = 1_024_000  # At most this many objects are laid out together, which bounds the memory that it takes.
FEWEST_REGROUPED = 4_000  # A writer that writes this many objects at once sorts them into shared buckets.
