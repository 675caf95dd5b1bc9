"""`binsim demo`: the textbook case, from Han, Kamber and Pei's "Data Mining: Concepts and Techniques"."""

import tempfile
from itertools import combinations
from pathlib import Path

from binsim_db import BinsimError, ConflictError, Database, connect
from binsim_db.cli.options import DatabaseOption, Output
from binsim_db.cli.output import print_rows, print_text

TEXTBOOK = """\
name,gender,fever,cough,test-1,test-2,test-3,test-4
Jack,M,Y,N,P,N,N,N
Mary,F,Y,N,P,N,P,N
Jim,M,Y,P,N,N,N,N
"""
NAME = "demo"
MEASURES = ("asymmetric", "symmetric", "mixed")
NEXT_STEPS = f"""\
  binsim search {NAME} --present fever,cough --explain
  binsim compare {NAME} Jack Jim --measure mixed
  binsim related {NAME} fever
  binsim ingest my_data my_file.csv --dry-run
  psql "$(binsim db url)" -c "SELECT * FROM binsim.nearest('{NAME}', 'Jack')\""""


def demo(database: DatabaseOption = None) -> None:
    """Load three patients from a textbook, and work through their distances."""
    header, *rows = (line.split(",") for line in TEXTBOOK.splitlines())
    pairs = list(combinations([row[0] for row in rows], 2))
    with connect(database) as db:
        _load(db)
        patients = db.collection(NAME)
        print_text(f'Three patients, loaded as the collection "{NAME}". Y and P are 1, N is 0.\n')
        print_rows(header, rows, Output.table)
        for a, b in pairs:
            print_text(f"\n=== {a} and {b}\n\n{patients.contingency(a, b, 'asymmetric')}")
        print_text("\n=== Distances. symmetric also counts gender and shared absences; mixed only gender.\n")
        distances = [
            [f"{a}, {b}", *(patients.compare(a, b, measure)[0].distance for measure in MEASURES)] for a, b in pairs
        ]
        print_rows(["pair", *MEASURES], distances, Output.table)
        print_text(f"\n=== binsim search {NAME} Jack\n")
        found = patients.search("Jack", measure="asymmetric")
        print_rows(found.columns[:8], (row[:8] for row in found.tuples()), Output.table)
    print_text(f"\nTry next:\n{NEXT_STEPS}")


def _load(db: Database) -> None:
    for existing in db.collections():
        if existing.name == NAME:
            try:
                is_ours = existing.attributes == 7 and _ingest(db, dry_run=True) == existing.objects == 3
            except BinsimError:
                is_ours = False
            if not is_ours:
                raise ConflictError(f'The collection "{NAME}" holds other data. `binsim drop {NAME}` frees the name.')
    _ingest(db, dry_run=False)


def _ingest(db: Database, dry_run: bool) -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "patients.csv")
        path.write_text(TEXTBOOK)
        return db.ingest(NAME, path, dry_run=dry_run).unchanged
