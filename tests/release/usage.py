"""What a user does with a database. A release and today's code both run these functions, and must agree.

The file imports nothing from the tests, because a release runs it on its own. Apart from `build`, which only a
release runs, it uses public names alone. It names the columns that it reads, because a view may gain more.
"""

import json
import random
from pathlib import Path

import psycopg

import binsim_db

COLLECTIONS = ("ward", "baskets", "molecules", "photos", "notes", "empty")
EXPORTS = (
    *(f"{name}.{extension}" for name in ("ward", "baskets") for extension in ("csv", "jsonl", "parquet")),
    *("molecules.fps", "molecules.parquet", "photos.parquet", "notes.parquet"),
)
SCORES = "similarity, distance, q, r, s, t, unknown"
QUESTIONS = {
    "ward": ("fever", ["age>=60", "age=33", "city=łódź", "seen>=2024-11-01", "seen<2024-01-05", "sex=F", "note=moved"]),
    "baskets": ("item3", ["price>97.5", "price>=1000", "shop=north"]),
    "molecules": ("5", []),
    "photos": ("5", []),
}
USERS_VIEWS = {
    "ward_wide": None,
    "baskets_wide": None,
    "feverish": "SELECT key, cough, metadata FROM ward_wide WHERE fever",
    "close_to_p1": "SELECT * FROM binsim.nearest('ward', 'p1', 5, 'mixed', filter => '$.age >= 40')",
    "suggestions": """SELECT o.key, m.key AS match, m.similarity
        FROM binsim.objects o, binsim.nearest(o.collection, o.key, k => 2) m WHERE o.collection = 'notes'""",
    "compared": "SELECT * FROM binsim.compare('ward', 'p1', 'p2')",
    "with_fever": "SELECT * FROM binsim.related('ward', 'fever')",
    "note_pairs": "SELECT * FROM binsim.pairs WHERE collection = 'notes'",
    "note_neighbors": "SELECT * FROM binsim.neighbors WHERE collection = 'notes'",
    "sizes": """SELECT c.name, c.objects, count(a.name) FROM binsim.collections c
        LEFT JOIN binsim.attributes a ON a.collection = c.name GROUP BY 1, 2""",
    "own_scores": """SELECT binsim.jaccard(bits, B'1101'), binsim.hamming(hash, 7), c.*,
        binsim.similarity(q, r, s, t, 'dice'), binsim.asymmetric_distance(bits, B'1101'),
        binsim.symmetric_distance(bits, B'1101') FROM own_table, binsim.contingency(bits, B'1101') c""",
}
USERS_MATERIALIZED_VIEWS = {
    "kept_matches": "SELECT * FROM binsim.nearest('molecules', 'm1', 5)",
    "kept_wide": "SELECT * FROM ward_wide WHERE cough",
}


def ward_file(folder, numbers):
    """It reads right only with the options that `build` gives once, and that the collection must then remember."""
    lines = ["ward,case,sex,smoker,fever,cough,rash,pain,nausea,insured,age,city,seen"]
    for n in numbers:
        draw = random.Random(n)
        symptoms = draw.choices(["oui", "non", "nsp"], [5, 8, 1], k=5)
        traits = [draw.choice(["M", "F", "F", "M", "nsp"]), draw.choice(["yes", "no"]), *symptoms]
        seen = f"{draw.randint(1, 28 if n < 9000 else 12):02}/{draw.randint(1, 12):02}/2024"
        fields = [draw.choice(["yes", "no"]), draw.randint(1, 90), draw.choice(["Łódź", "Oslo", "Lima"]), seen]
        lines.append(",".join(map(str, [f"w{n}", f"p{n}", *traits, *fields])))
    return _written(folder, "ward.csv", lines)


def baskets_file(folder, numbers):
    lines = ["receipt,goods,price,shop"]
    for n in numbers:
        draw = random.Random(n)
        goods = ";".join(f"item{int(draw.expovariate(0.1))}" for _ in range(draw.randint(1, 7)))
        lines.append(f"b{n},{goods},{draw.randint(1, 9999) / 100},{draw.choice(['north', 'south', 'east'])}")
    return _written(folder, "baskets.csv", lines)


def molecules_file(folder, numbers):
    lines = ["#FPS1", "#num_bits=125", "#type=Example/1"]
    for n in numbers:
        bits = sum({1 << at for at in [*random.Random(n % 150).sample(range(125), 9), n % 125, n * n % 113]})
        lines.append(f"{bits.to_bytes(16, 'little').hex()}\tm{n}")
    return _written(folder, "molecules.fps", lines)


def photos_file(folder, numbers):
    rows = (f"h{n},{random.Random(n % 9).getrandbits(64) ^ n:016x}" for n in numbers)
    return _written(folder, "photos.csv", ["file,hash", *rows])


def _written(folder, name, lines):
    path = Path(folder, name)
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def build(url, roles, folder, exports):
    """Fills an empty database with every kind of thing that a release can store, and exports from it."""
    from binsim_db.index import segments
    from binsim_db.index.layout import Plan, lay_out

    # Left to itself, a release shares buckets only from 64,000 objects on, which would make these tests slow.
    segments.lay_out = lambda batch, ones, others, plan=None: lay_out(
        batch, ones, others, Plan(4, 0.6) if len(ones) > 2000 else plan
    )
    words = {"true": ["oui"], "false": ["non"], "missing": ["nsp"]}
    with binsim_db.connect(url) as db, psycopg.connect(url, autocommit=True) as sql:
        ward = ward_file(folder, range(2100))
        db.ingest("ward", ward, id="case", symmetric=["smoker"], metadata=["insured"], date_order="dmy", **words)
        db.ingest("ward", ward_file(folder, range(2100, 2400)))
        db.ingest("baskets", baskets_file(folder, range(2100)), id="receipt", items="goods", item_separator=";")
        db.ingest("baskets", baskets_file(folder, range(2100, 2400)))
        db.ingest("dropped", {"a": ["x"]})
        db.ingest("molecules", molecules_file(folder, range(2101)))
        db.ingest("molecules", molecules_file(folder, range(2101, 2400)))
        db.ingest("photos", photos_file(folder, range(60)), id="file", hex="hash")
        db.drop("dropped")
        db.collection("baskets").alter(measure="tversky(0.7,0.3)")
        db.create_collection("empty", ["a", "b"], ["b"])
        sql.execute("""
            SELECT binsim.create_collection('notes');
            INSERT INTO binsim.objects (collection, key, present, unknown, metadata) VALUES
                ('notes', '007', '{Fièvre,咳}', NULL, '{"big": 123456789012345678901234567890.5, "tags": [1, "a"]}'),
                ('notes', 'it''s "7"', '{Fièvre,"a, b"}', '{咳}', '{"at": "2024-01-31T09:00:00", "in": {"x": null}}'),
                ('notes', 'NA', '{}', NULL, '{"ok": true}');
            DELETE FROM binsim.objects WHERE key ~ '^[pbm][0-9]*77$';
            UPDATE binsim.objects SET bits = ~bits WHERE key IN ('m4', 'm2204', 'h4');
            UPDATE binsim.objects SET unknown = '{item1}' WHERE key = 'b4';
            UPDATE binsim.objects SET metadata = metadata || '{"age": 33, "note": "moved", "seen": "2025-02-01"}'
            WHERE key IN ('p3', 'p2203');
            UPDATE binsim.objects SET metadata = '{"price": 1200}' WHERE key = 'b3';
            SELECT binsim.put('ward', 'by-sql', '{sex=F,fever}', unknown => '{rash}', metadata => '{"age": 61}');
            SELECT binsim.put('baskets', 'by-sql', '{item1,item3,brand-new}');
            SELECT binsim.create_wide_view('ward', 'ward_wide'), binsim.create_wide_view('baskets', 'baskets_wide');
            CREATE TABLE own_table AS VALUES (B'1001'::bit(4), 5::bigint), (B'0111', -1);
            ALTER TABLE own_table RENAME column1 TO bits;
            ALTER TABLE own_table RENAME column2 TO hash;
            CREATE INDEX ON own_table (binsim.hamming(hash, 0))""")
        for kind, views in (("VIEW", USERS_VIEWS), ("MATERIALIZED VIEW", USERS_MATERIALIZED_VIEWS)):
            for name, query in views.items():
                if query:
                    sql.execute(f"CREATE {kind} {name} AS {query}")
        sql.execute("""
            SELECT binsim.grant_read('{reader}'), binsim.grant_write('{writer}'), binsim.grant_write('{revoked}');
            SELECT binsim.revoke_access('{revoked}');
            GRANT SELECT ON ward_wide, close_to_p1 TO {reader}, {writer}""".format(**roles))  # fmt: skip
        for file in EXPORTS:
            db.collection(file.partition(".")[0]).export(Path(exports, file))
        for name in ("ward", "baskets", "molecules"):
            assert db.collection(name).info().segments > 1
            assert db.collection(name).info().unindexed > 0
        assert sql.execute("SELECT count(*) FROM binsim._segment WHERE objects > 3 * buckets").fetchone() == (3,)
        assert sql.execute("SELECT count(*) > 0 FROM binsim._edit").fetchone() == (True,)


def observe(url):
    """Every object, and answers to many questions through SQL, Python and the user's own views."""
    seen = {}
    with binsim_db.connect(url) as db, psycopg.connect(url, autocommit=True) as sql:

        def read(columns, source, order="1"):
            rows = sql.execute(f"SELECT ROW({columns})::text FROM {source} ORDER BY {order}")
            seen[source] = [text for (text,) in rows]

        read("name, measure, objects, attributes", "binsim.collections")
        read("collection, position, name, kind, present_label, absent_label", "binsim.attributes")
        for name in COLLECTIONS:
            read("key, present, unknown, bits, metadata", f"binsim.objects WHERE collection = '{name}'")
            seen[name, "counts"] = [(a.name, a.present, a.unknown) for a in db.collection(name).attributes()]
        for name, (attribute, conditions) in QUESTIONS.items():
            collection, least = db.collection(name), 0.7 if name == "ward" else 0.3
            prefix = {"ward": "p", "photos": "h"}.get(name, name[0])
            for key in (f"{prefix}{number}" for number in (1, 3, 4, 52)):
                for measure in ("NULL", "'mixed'", "'cosine'", "'phi'"):
                    read(f"rank, key, {SCORES}, metadata", f"binsim.nearest('{name}', '{key}', 7, {measure})")
                read(f"measure, {SCORES}", f"binsim.compare('{name}', '{key}', '{prefix}2', 'dice')")
                seen[key] = _matches(collection.search(key, measure="jaccard", min_similarity=least))
                seen[key, "bits"] = collection.show(key).bits
            read(f"rank, attribute, {SCORES}", f"binsim.related('{name}', '{attribute}')")
            seen[name, "require"] = _matches(collection.search(f"{prefix}1", require=[attribute]))
            seen[name, "exclude"] = _matches(collection.search(f"{prefix}1", exclude=[attribute]))
            for condition in conditions:
                seen[name, condition] = _matches(collection.search(f"{prefix}1", 40, where=condition))
        read("rank, key", """binsim.nearest('ward', 'p1', 40, filter => '$.age == 33 && $.note == "moved"')""")
        seen["hex"] = _matches(db.collection("molecules").search(hex="0f" * 16))
        seen["hash"] = _matches(db.collection("photos").search(hex="0f" * 8))
        for view in USERS_VIEWS:
            read(f"{view}.*", view)
        for view in USERS_MATERIALIZED_VIEWS:
            read(f"{view}.*", view)
            sql.execute(f"REFRESH MATERIALIZED VIEW {view}")
            read("refreshed.*", f"{view} refreshed")
    unanswered = [question for question, answer in seen.items() if not answer]
    assert unanswered == ["binsim.objects WHERE collection = 'empty'"], unanswered
    return json.loads(json.dumps({str(question): answer for question, answer in seen.items()}))


def _matches(matches):
    return [(m.rank, m.key, m.similarity, m.distance, m.q, m.r, m.s, m.t, m.unknown, m.metadata) for m in matches]


def carry_on(url, folder):
    """More ingests, none of which repeats an option, and writes of every kind."""
    with binsim_db.connect(url) as db, psycopg.connect(url, autocommit=True) as sql:
        db.ingest("ward", ward_file(folder, range(9000, 9300)))
        db.ingest("baskets", baskets_file(folder, range(9000, 9300)))
        db.ingest("molecules", molecules_file(folder, range(9000, 9300)))
        db.ingest("photos", photos_file(folder, range(9000, 9003)))
        db.ingest("later", {"a": ["x", "y"], "b": ["y"]})
        db.collection("ward").put("p5", ["sex=M", "pain"], metadata={"age": 33, "city": "Łódź"})
        db.collection("ward").alter(symmetric=["nausea"])
        db.collection("baskets").delete("b6", "b2206")
        sql.execute("""
            INSERT INTO binsim.objects (collection, key, present) VALUES ('baskets', 'newer', '{item2,newest}');
            UPDATE binsim.objects SET metadata = metadata || '{"note": "moved"}' WHERE key IN ('p8', 'p9001');
            UPDATE binsim.objects SET bits = ~bits WHERE key = 'm4';
            DELETE FROM binsim.objects WHERE key ~ '^m[0-9]*6$'""")


def abilities(url):
    """Which of these the role in the address can do. Nothing is committed."""
    actions = {
        "search": lambda db, sql: db.collection("ward").search("p1", where="age>=40"),
        "list": lambda db, sql: sql.execute("SELECT * FROM binsim.collections, binsim.attributes LIMIT 1"),
        "read": lambda db, sql: sql.execute("SELECT * FROM binsim.objects LIMIT 1"),
        "relate": lambda db, sql: db.collection("ward").related("fever"),
        "use views": lambda db, sql: sql.execute("SELECT * FROM ward_wide, close_to_p1 LIMIT 1"),
        "put": lambda db, sql: db.collection("baskets").put("new", ["unheard-of"], metadata={"new": 1}),
        "update": lambda db, sql: sql.execute("UPDATE binsim.objects SET metadata = '{}' WHERE key = 'p1'"),
        "delete": lambda db, sql: db.collection("ward").delete("p1"),
        "ingest": lambda db, sql: db.ingest("new", {"a": ["x"]}),
        "optimize": lambda db, sql: db.collection("photos").optimize(full=True),
        "alter": lambda db, sql: db.collection("ward").alter(symmetric=["fever"]),
        "drop": lambda db, sql: db.drop("notes"),
        "grant": lambda db, sql: sql.execute("SELECT binsim.grant_read('pg_monitor')"),
    }
    able = []
    with psycopg.connect(url) as sql:
        for name, action in actions.items():
            try:
                action(binsim_db.connect(sql), sql)
                able.append(name)
            except binsim_db.ServerError, psycopg.errors.InsufficientPrivilege:
                pass
            sql.rollback()
    return able
