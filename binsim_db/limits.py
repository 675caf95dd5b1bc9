"""The limits that both Python and SQL enforce."""

MAX_WIDTH = 1_000_000
MAX_KEY_BYTES = 2_000  # a B-tree entry holds about 2,700
MAX_NAME_BYTES = 1_000
MAX_METADATA_BYTES = 1_000_000
MAX_METADATA_DEPTH = 32
MAX_K = 10_000_000
