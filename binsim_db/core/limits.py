"""The limits that both Python and SQL enforce."""

MAX_WIDTH = 1_000_000
MAX_KEY_BYTES = 2_000  # a B-tree entry holds about 2,700
MAX_EXAMPLES = 1_000  # of one recommendation
MAX_NAME_BYTES = 1_000
MAX_METADATA_BYTES = 1_000_000
MAX_METADATA_DEPTH = 32
MAX_K = 10_000_000

# Only files meet these.
MAX_LINE_CHARACTERS = 64_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000  # unpacked
MAX_WORKBOOK_CELLS = 50_000_000  # of the rectangle around a sheet's cells
MAX_RADIUS = 20  # of a Morgan fingerprint

# Only whole-collection work meets these.
MAX_MATRIX_OBJECTS = 20_000
MAX_PLOT_OBJECTS = 2_000
