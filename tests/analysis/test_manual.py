"""The examples of docs/whole-collections.md run as written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def test_the_examples_run(cli, database_url, tmp_path, monkeypatch):
    page = (DOCS / "whole-collections.md").read_text()
    (tmp_path / "docs").mkdir()
    shutil.copy(DOCS / "dishes.csv", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BINSIM_DATABASE_URL", database_url)

    for command in re.findall(r"^\$ binsim (.*)", page, re.MULTILINE):
        result = cli(*shlex.split(command))
        assert result.exit_code == 0, result.output
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    names["db"].close()

    assert (tmp_path / "heatmap.png").exists()
    assert names["frame"].iloc[0].tolist()[:3] == ["chana masala", "dal", pytest.approx(7 / 10)]
    assert names["tree"].shape == (len(names["keys"]) - 1, 4)
