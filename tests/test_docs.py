"""The manual's examples run as written, and it leaves out nothing public."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
import typer

from binsim_db import Collection, Database
from binsim_db.cli.main import app
from binsim_db.core import limits
from binsim_db.core.measures import MEASURES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return (ROOT / page).read_text()


@pytest.fixture
def follow(run_examples):
    return lambda page: run_examples(ROOT, page)


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{name}.md" for name in ("cli", "python", "sql", "molecules", "following"))]
)
def test_the_examples_run(follow, db, page):
    follow(page)
    assert db.collections()


@pytest.mark.parametrize(
    "page",
    ["hierarchies", "numbers", "recommending", "evaluating", "diagnosis", "clinical-table", "shop", "compound-library"],
)
def test_the_worked_examples_print_what_they_show(follow, db, page):
    follow(f"docs/{page}.md")
    assert db.collections()


def test_the_examples_for_whole_collections(follow, tmp_path):
    names = follow("docs/whole-collections.md")
    names["db"].close()
    assert (tmp_path / "heatmap.png").exists()
    assert names["frame"].iloc[0].tolist()[:3] == ["chana masala", "dal", pytest.approx(7 / 10)]
    assert names["tree"].shape == (len(names["keys"]) - 1, 4)


def test_the_how_to_keeps_its_view_in_step(follow, sql):
    def similar():
        return [
            sku for (sku,) in sql.execute("SELECT similar_sku FROM similar_in_stock WHERE sku = 'boot' ORDER BY rank")
        ]

    follow("docs/sql-how-to.md")
    assert similar() == ["shoe", "sandal"]
    sql.execute("UPDATE products SET in_stock = true, sku = 'waders' WHERE sku = 'wader'")
    sql.execute("DELETE FROM products WHERE sku = 'shoe'")
    assert similar() == ["sandal", "waders"]
    sizes = "SELECT objects FROM binsim.collections ORDER BY name"
    assert sql.execute(sizes).fetchall() == [(3,), (2,), (1,)]
    sql.execute("TRUNCATE products")
    assert sql.execute(sizes).fetchall() == [(0,), (2,), (1,)]


def test_the_how_to_stores_one_of_many_near_duplicates_that_come_at_once(follow, database_url):
    def upload(bit):
        with psycopg.connect(database_url) as conn:
            (seen,) = conn.execute("SELECT store_unless_seen(%s, %s)", [f"copy{bit}", 1 << bit]).fetchone()
            conn.execute("SELECT pg_sleep(0.05)")
            return seen

    follow("docs/sql-how-to.md")
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(upload, range(6))).count(None) == 1


def commands(group=None, prefix="binsim"):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def test_every_command_and_option_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    for name, command in commands():
        assert f"`{name}" in text_of("docs/cli.md")
        assert command.help
        for parameter in command.params:
            assert parameter.help, (name, parameter.name)
            if parameter.opts[0].startswith("-"):
                assert any(re.search(rf"(?<![\w-]){flag}(?![\w-])", manual) for flag in parameter.opts), parameter.opts


def test_every_public_sql_name_is_documented_and_commented(sql):
    routines = sql.execute(
        """SELECT proname, obj_description(oid), coalesce(proargnames, '{}') FROM pg_proc
        WHERE pronamespace = 'binsim'::regnamespace
        UNION ALL
        SELECT relname, CASE relkind WHEN 'c' THEN 'a type' ELSE obj_description(oid) END,
            ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = oid AND attnum > 0)
        FROM pg_class WHERE relnamespace = 'binsim'::regnamespace AND relkind <> 'i'"""
    ).fetchall()
    public = [row for row in routines if not row[0].startswith("_")]
    assert len(public) >= 25
    for name, comment, parts in public:
        assert re.search(rf"binsim\.{name}\b", text_of("docs/sql.md")), name
        assert comment, name
        assert all(re.search(rf"\b{part}\b", text_of("docs/sql.md")) for part in parts), name


def test_every_method_measure_and_limit_is_documented():
    for method in (name for owner in (Database, Collection) for name in dir(owner) if name[0] != "_"):
        assert f"`{method}" in text_of("docs/python.md")
    for measure in MEASURES:
        aliases = ", ".join(f"`{alias}`" for alias in measure.aliases)
        assert f"| `{measure.signature}` | {aliases} | `{measure.formula}` | {measure.counted} |" in text_of(
            "docs/concepts.md"
        )
    for name, value in vars(limits).items():
        assert not name.isupper() or f" {value:,} " in text_of("docs/running.md").partition("## Limits")[2]


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (page.name, anchor)
