"""A matrix that NumPy saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError

import numpy as np

from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.formats.files import File
from binsim_db.formats.matrices import MATRIX_OPTIONS, matrix_table
from binsim_db.formats.table import BitTable, Expected, check_options


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[BitTable]:
    check_options(options, MATRIX_OPTIONS, "the npy format")
    with file.open_seekable() as stream:
        try:
            matrix = np.lib.format.open_memmap(file.path, "r") if file.is_plain else np.lib.format.read_array(stream)
        except (ValueError, MemoryError, SyntaxError, TokenError) as error:
            raise InputError(f"{file.name} is not a .npy file of numbers: {error}") from error
    yield matrix_table(matrix, file.name, options)
