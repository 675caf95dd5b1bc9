"""Files and Python values to and from plain tables. Nothing here knows of collections.

A format is a module with a context manager `read(file, options, expected)` that gives a table. If it can be written,
it also has `write(table, stream, extension)`, names the kind of table that this takes in `WRITES`, and says in
`WRITES_TEXT` whether a terminal can show the result.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.formats.files import File
from binsim_db.formats.table import Expected, Table

# Each format's name, which is also that of its module, and its extensions. A module is imported when it is needed.
FORMATS = {
    "csv": ("", ".csv", ".tsv", ".txt"),
    "xlsx": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "arff": (".arff",),
    "parquet": (".parquet", ".pq"),
    "jsonl": (".json", ".jsonl", ".ndjson"),
    "baskets": (".baskets", ".basket"),
    "gmt": (".gmt",),
    "hpoa": (".hpoa",),
    "fps": (".fps",),
    "smi": (".smi", ".smiles", ".ism", ".can", ".cxsmiles"),
    "sdf": (".sdf", ".sd", ".mol"),
    "npy": (".npy",),
}

# One file or Python value. It can be opened again with other options.
type Source = Callable[[IngestOptions, Expected], AbstractContextManager[Table]]


def sources_of(given: Any) -> list[Source]:
    """The sources in what a caller gave: a path or several, a frame, a matrix, a list or a mapping."""
    paths = [given] if isinstance(given, str | os.PathLike) else given
    if isinstance(paths, list | tuple) and paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return [partial(_read_file, File(os.fsdecode(path))) for path in paths]
    if isinstance(given, Mapping | list | tuple):
        return [partial(_read_value, "sequences", given)]
    if isinstance(given, np.ndarray) or hasattr(given, "tocsr"):
        return [partial(_read_value, "matrices", given)]
    if _module("frames").is_frame(given):
        return [partial(_read_value, "frames", given)]
    raise InputError(
        f"A {type(given).__name__} cannot be read. Give paths, a data frame, a NumPy or SciPy matrix, "
        "or a list or mapping of baskets, rows of bits or fingerprints."
    )


def writer_for(file: File, name: str | None) -> ModuleType:
    """The module of the format that is named, or else of the file's extension."""
    name = name or _format_of(file.extension) or file.extension
    if name not in FORMATS or not hasattr(_module(name), "write"):
        writable = ", ".join(other for other in FORMATS if hasattr(_module(other), "write"))
        raise InputError(f"Nothing can be exported as {quoted(name)}. Give {option('format')} one of {writable}.")
    return _module(name)


def _read_file(file: File, options: IngestOptions, expected: Expected) -> Any:
    name = options.format or _format_of(file.extension) or "csv"
    name = _format_of(f".{name.lower()}") or name  # A format may be named by any of its extensions, such as ods.
    if name not in FORMATS:
        raise InputError(f"{option('format')} is one of {', '.join(FORMATS)}, not {quoted(name)}.")
    return _module(name).read(file, options, expected)


def _read_value(module: str, value: Any, options: IngestOptions, expected: Expected) -> Any:
    if options.format not in (None, "baskets"):
        raise InputError(f"{option('format', options.format)} applies to files, and not to a {type(value).__name__}.")
    if options.format and module == "matrices":
        module = "sequences"
    return _module(module).read(value, options, expected)


def _format_of(extension: str) -> str | None:
    return next((name for name, extensions in FORMATS.items() if extension in extensions), None)


def _module(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")
