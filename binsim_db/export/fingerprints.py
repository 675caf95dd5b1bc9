"""The FPS format."""

from typing import BinaryIO

import pyarrow.compute as pc

from binsim_db.bits.arrays import matching, texts_of
from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.export.contents import Contents, write_lines
from binsim_db.ingest.positions import lowest_bit_first


def write_fps(contents: Contents, stream: BinaryIO) -> None:
    collection = contents.collection
    if not collection.width:
        raise InputError(f"{quoted(collection.name)} has no attributes, so it has no fingerprints.")
    kind = collection.reading.get("fingerprint_type")
    stream.write((f"#FPS1\n#num_bits={collection.width}\n" + (f"#type={kind}\n" if kind else "")).encode())
    for batch in contents.batches():
        unfit = matching(batch.keys, r"[\t\r\n]")
        if unfit.any():
            key = quoted(batch.keys[int(unfit.argmax())].as_py())
            raise InputError(f"FPS cannot hold the tab or line break in the key {key}. Export as Parquet.")
        if batch.unknown is not None and batch.unknown.any():
            key = quoted(batch.keys[int(batch.unknown.any(axis=1).argmax())].as_py())
            raise InputError(f"FPS cannot hold the unknown values of {key}. Export as Parquet.")
        digits = lowest_bit_first(batch.present).tobytes().hex(" ", batch.present.shape[1])
        write_lines(stream, pc.split_pattern(texts_of([digits]), " ").flatten(), "\t", batch.keys)
