"""A program that follows a release's manual keeps working."""

import pytest
import sqlalchemy
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from tests.examples import blocks_of

PAGES = ("cli", "python", "sql", "sql-how-to", "whole-collections")


class Base(DeclarativeBase):
    pass


class Product(Base):
    __tablename__ = "products"
    sku: Mapped[str] = mapped_column(primary_key=True)
    in_stock: Mapped[bool]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_the_examples_run(release, run_examples, db, page):
    run_examples(release.folder, page, compare_output=False)  # A table is for people, and its layout may change.
    assert db.collections()


def test_the_sqlalchemy_examples_run(release, db, database_url):
    db.ingest("products", {"boot": ["leather", "hiking"], "shoe": ["leather"], "wader": ["hiking"]})
    engine = sqlalchemy.create_engine(
        database_url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool
    )
    Base.metadata.create_all(engine)
    with Session(engine) as session, session.begin():
        session.add_all(Product(sku=sku, in_stock=sku != "wader") for sku in ("boot", "shoe", "wader"))
    names = {"engine": engine, "Product": Product}
    page = (release.folder / "docs/sqlalchemy.md").read_text().partition("## Your own Alembic")[0]
    for _, code in blocks_of(page):
        exec(code, names)
    assert [(product.sku, similarity) for product, similarity in names["similar"]] == [("shoe", 0.5)]
    assert ("wader", "boot") in names["suggestions"]
    assert db.collection("products").show("scarf").present == db.collection("tags").show("hat").present == ["warm"]
