"""The limits on input. SQL gets its copies from here, and docs/running.md lists them all."""

MAX_SHARDS = 256
MAX_WIDTH = 1_000_000
MAX_KEY_BYTES = 2_000  # a B-tree entry holds about 2,700
MAX_EXAMPLES = 1_000  # of one recommendation
MAX_NAME_BYTES = 1_000
MAX_METADATA_BYTES = 1_000_000
MAX_METADATA_DEPTH = 32
MAX_BINS = 1_000  # of one field
MAX_K = 10_000_000

# Only files meet these.
MAX_LINE_CHARACTERS = 64_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000  # unpacked
MAX_WORKBOOK_CELLS = 50_000_000  # of the rectangle around a sheet's cells
MAX_RADIUS = 20  # of a Morgan fingerprint

# Only whole-collection work meets these.
MAX_MATRIX_OBJECTS = 20_000
MAX_PLOT_OBJECTS = 2_000
MAX_EVALUATED_K = 1_000

# Only the service meets these.
MAX_SERVED_CONNECTIONS = 800  # A process may usually open 1,024 files.
MAX_HEADER_BYTES = 65_000
MAX_BODY_BYTES = 4_000_000
MAX_UPLOAD_BYTES = 1_000_000_000  # packed or unpacked
MAX_SERVED_MATCHES = 10_000  # of one query
MAX_SERVED_QUERIES = 1_000
MAX_SERVED_ROWS = 100_000  # of many queries together, or of pairs
MAX_SERVED_NAMES = 1_000_000  # in the explanations of one request
MAX_SERVED_OBJECTS = 10_000  # written or deleted by one request
MAX_PAGE_ROWS = 1_000
MAX_SERVED_MATRIX_OBJECTS = 500
