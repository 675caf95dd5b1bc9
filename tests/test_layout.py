"""The rules of the package's layout that the import contract cannot state."""

import ast
import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "binsim_db"


def texts_outside(*exempt):
    """Every string in the source, docstrings aside, with its file."""
    for path in PACKAGE.rglob("*.py"):
        name = path.relative_to(PACKAGE).as_posix()
        if not name.startswith(exempt):
            nodes = list(ast.walk(ast.parse(path.read_text())))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                    yield name, node.value


def test_the_top_of_the_package_holds_three_modules():
    assert sorted(path.name for path in PACKAGE.glob("*.py")) == ["__init__.py", "__main__.py", "sqlalchemy.py"]


def test_only_the_store_and_the_installer_name_private_sql():
    installer = ("sql/", "postgres/schema.py", "postgres/revision.py", "postgres/shards/")
    assert [found for found in texts_outside("store/", *installer) if "binsim._" in found[1]] == []
    assert any("binsim._" in text for _, text in texts_outside(*installer))


def test_only_the_command_line_names_its_flags():
    # The local server passes flags of their own to PostgreSQL's programs, but never in a sentence.
    flag_in_a_sentence = re.compile(r"\s--[a-z]{2}|^--[a-z-]+[: ]")
    assert [found for found in texts_outside("cli/") if flag_in_a_sentence.search(found[1])] == []
    assert [path.name for path in PACKAGE.rglob("*.sql") if re.search(r"--[a-z]", path.read_text())] == []


def test_the_tests_mirror_the_package():
    folders = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    tested = {path.parent.name for path in Path(__file__).parent.glob("*/test_*.py")}
    assert tested - folders == {"release"}
