"""Joining matches to a user's own models."""

import re
from pathlib import Path

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import cast, select, true
from sqlalchemy.dialects.postgresql import BIT
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

import binsim_db
from binsim_db import sqlalchemy as binsim

TAGS = {"boot": "{leather,warm}", "coat": "{leather,warm,long}", "glove": "{warm}", "cap": "{cotton}"}
VIEWS = [value for value in vars(binsim).values() if isinstance(value, sqlalchemy.Table)]


class Base(DeclarativeBase):
    pass


class Product(Base):
    __tablename__ = "product"
    sku: Mapped[str] = mapped_column(primary_key=True)
    in_stock: Mapped[bool]


@pytest.fixture
def engine(database_url, sql):
    sql.execute("SELECT binsim.create_collection('products', '{leather,warm,long,cotton}')")
    for sku, tags in TAGS.items():
        metadata = f'{{"letters": {len(sku)}}}'
        sql.execute("SELECT binsim.put('products', %s, %s, metadata => %s)", [sku, tags, metadata])
    engine = sqlalchemy.create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))
    Base.metadata.create_all(engine)
    with Session(engine) as session, session.begin():
        session.add_all(Product(sku=sku, in_stock=sku != "coat") for sku in TAGS)
    yield engine
    engine.dispose()


@pytest.fixture
def orm(engine):
    with Session(engine) as session:
        yield session


def test_the_tables_are_the_views(engine):
    inspector = sqlalchemy.inspect(engine)
    public = {name for name in inspector.get_view_names("binsim") if not name.startswith("_")}
    assert {view.name for view in VIEWS} == public
    for view in VIEWS:
        real = [(c["name"], c["type"].python_type) for c in inspector.get_columns(view.name, "binsim")]
        assert [(column.name, column.type.python_type) for column in view.columns] == real


def test_nearest_has_the_parameters_and_columns_of_the_sql_function(sql):
    signatures = sql.execute("SELECT proargnames FROM pg_proc WHERE proname = 'nearest'").fetchall()
    assert {frozenset(names) for (names,) in signatures} == {frozenset({"collection", *binsim.PARAMETER_TYPES})}
    columns = sql.execute("SELECT (NULL::binsim.match).*").description
    assert list(binsim.nearest("products").c.keys()) == [column.name for column in columns]


def test_matches_join_to_a_model(orm):
    in_stock = select(Product.sku).where(Product.in_stock)
    match = binsim.nearest("products", "boot", k=1, among=in_stock)
    [(product, similarity)] = orm.execute(select(Product, match.c.similarity).join(match, match.c.key == Product.sku))
    assert (product.sku, similarity) == ("glove", 0.5)


def test_a_condition_takes_any_value(orm, db):
    db.collection("products").put("coat", metadata={"maker": 'O"Neil'})
    match = binsim.nearest("products", "boot", require=[binsim.condition("maker", "=", 'O"Neil')])
    assert orm.scalars(select(match.c.key)).all() == ["coat"]


def test_a_lateral_search_for_each_row(orm):
    match = binsim.nearest("products", Product.sku, k=1, min_similarity=0.1).lateral()
    found = orm.execute(select(Product.sku, match.c.key).join_from(Product, match, true()))
    assert dict(found.all()) == {"boot": "coat", "coat": "boot", "glove": "boot"}


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [
        ({"present": {"warm"}, "k": 2}, ["glove", "boot"]),
        ({"present": "warm", "max_distance": 0}, ["glove"]),
        ({"bits": "11?0", "k": 1, "with_ties": True, "measure": "hamming"}, ["boot", "coat"]),
        ({"bits": cast("0001", BIT(varying=True)), "k": 1}, ["cap"]),
        ({"key": "boot", "filter": "$.letters > 4"}, ["glove"]),
        ({"key": "boot", "require": ["warm"], "exclude": ["long"]}, ["glove"]),
        ({"key": "boot", "among": []}, []),
    ],
)
def test_arguments(orm, arguments, keys):
    match = binsim.nearest("products", **arguments)
    assert orm.scalars(select(match.c.key).order_by(match.c.rank)).all() == keys


def test_a_write_through_the_view_is_found_within_the_transaction(orm):
    orm.execute(binsim.objects.insert().values(collection="products", key="scarf", present=["cotton"]))
    products = binsim_db.connect(orm.connection()).collection("products")
    assert products.search("cap", k=1)[0].key == "scarf"
    orm.rollback()
    assert orm.scalar(select(binsim.collections.c.objects)) == len(TAGS)


@pytest.mark.filterwarnings("ignore:Did not recognize type")  # from reflecting our private tables
def test_autogenerate_leaves_our_schema_alone(engine):
    def changes(**options):
        with engine.connect() as connection:
            context = MigrationContext.configure(connection, opts={"include_schemas": True, **options})
            return compare_metadata(context, Base.metadata)

    assert changes() != []
    assert changes(include_name=binsim.include_name) == []


def test_the_examples_in_the_docs(engine):
    page = (Path(__file__).parents[1] / "docs" / "sqlalchemy.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page.partition("## Your own Alembic")[0], re.DOTALL)
    names = {"engine": engine, "Product": Product}
    exec("\n".join(examples), names)
    assert [product.sku for product, _ in names["similar"]] == ["glove", "cap"]
