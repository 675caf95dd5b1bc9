"""A collection to try an ingest or an export on, and the fixtures that give one."""

import itertools

import psycopg
import pytest

import binsim_db

TEXTBOOK = """\
name,gender,fever,cough,test-1,test-2,test-3,test-4
Jack,M,Y,N,P,N,N,N
Mary,F,Y,N,P,N,P,N
Jim,M,Y,P,N,N,N,N
"""
TEXTBOOK_BITS = {"Jack": "1101000", "Mary": "0101010", "Jim": "1110000"}

_names = (f"c{number}" for number in itertools.count())


class Trial:
    """One collection in a database that a module's tests share, and a folder for its files."""

    def __init__(self, db, sql, folder):
        self.db, self.sql, self.folder = db, sql, folder
        self.name = next(_names)

    def another(self):
        return Trial(self.db, self.sql, self.folder)

    def file(self, content, name="data.csv"):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def ingest(self, source=None, **options):
        return self.db.ingest(self.name, source, **options)

    def load(self, content, name="data.csv", **options):
        return self.ingest(self.file(content, name), **options)

    def export(self, name, **options):
        self.db.collection(self.name).export(self.folder / name, **options)
        return self.folder / name

    def _by_key(self, column):
        query = f"SELECT key, {column} FROM binsim.objects WHERE collection = %s"
        return dict(self.sql.execute(query, [self.name]).fetchall())

    def bits(self):
        """With ? for unknown."""
        names, unknown = self.names(), self._by_key("unknown")
        return {
            key: "".join("?" if name in gaps else bit for name, bit in zip(names, bits, strict=False))
            for key, bits in self._by_key("bits::text").items()
            for gaps in [set(unknown[key])]
        }

    def metadata(self):
        return {key: value or {} for key, value in self._by_key("metadata").items()}

    def items(self):
        return {key: set(names) for key, names in self._by_key("present").items()}

    def attributes(self):
        return self.sql.execute(
            "SELECT name, kind, present_label, absent_label FROM binsim.attributes"
            " WHERE collection = %s ORDER BY position",
            [self.name],
        ).fetchall()

    def names(self):
        return [name for name, *_ in self.attributes()]

    def measure(self):
        row = self.sql.execute("SELECT measure FROM binsim.collections WHERE name = %s", [self.name]).fetchone()
        return row and row[0]

    def exists(self):
        return self.measure() is not None

    def contents(self):
        return self.attributes(), self.bits(), self.metadata(), self.measure()


@pytest.fixture(scope="module")
def shared(module_database_url, tmp_path_factory):
    with (
        binsim_db.connect(module_database_url) as db,
        psycopg.connect(module_database_url, autocommit=True) as sql,
    ):
        yield Trial(db, sql, tmp_path_factory.mktemp("files"))


@pytest.fixture
def trial(shared, tmp_path):
    return Trial(shared.db, shared.sql, tmp_path)


@pytest.fixture
def small_pieces(monkeypatch):
    """Makes a small input cross every boundary that a large one does."""
    monkeypatch.setattr("binsim_db.formats.files.CHUNK_CHARACTERS", 40)
    monkeypatch.setattr("binsim_db.formats.table.BLOCK_CELLS", 30)
    monkeypatch.setattr("binsim_db.bits.arrays.BATCH_BYTES", 30)
    monkeypatch.setattr("binsim_db.index.rows_per_chunk", lambda width, ones_each: 50)
