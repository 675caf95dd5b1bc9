"""The `binsim` program in the surroundings that a shell can give it."""

import csv
import json
import os
import resource
import subprocess
import sys

import numpy as np
import pytest
import typer

import binsim_db
from binsim_db.cli.main import app

KEYS = ["Łukasz", "Zoë", "咳😀"]


def run(url, *arguments, encoding="utf-8", **options):
    return subprocess.run(
        [sys.executable, "-m", "binsim_db", *map(str, arguments)],
        env=os.environ | {"BINSIM_DATABASE_URL": url, "PYTHONIOENCODING": encoding},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
    )


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_pipe_that_lacks_a_character(database_url, tmp_path, encoding):
    def output(*arguments):
        result = run(database_url, *arguments, encoding=encoding)
        assert result.returncode == 0, result.stderr
        return result.stdout

    table = tmp_path / "people.csv"
    table.write_text("name,kaszel,Łza\n" + "".join(f"{key},1,0\n" for key in KEYS), "utf-8")
    assert "Łukasz" not in output("ingest", "Łódź", table).decode(encoding)
    search = ["search", "Łódź", "--present", "kaszel", "--output"]
    assert "\\u0141ukasz" in output(*search, "table").decode(encoding)
    assert {row["key"] for row in json.loads(output(*search, "json"))} == {*KEYS}
    assert {json.loads(line)["key"] for line in output(*search, "jsonl").splitlines()} == {*KEYS}
    assert {row["key"] for row in csv.DictReader(output(*search, "csv").decode().splitlines())} == {*KEYS}
    assert [row["key"] for row in csv.DictReader(output("export", "Łódź", "-").decode().splitlines())] == KEYS
    assert b"--present" in output("search", "--help")


def test_too_little_memory_is_a_message(db, database_url):
    db.ingest("noise", np.random.default_rng(0).random((20_000, 8)) < 0.5)  # Its matrix takes 1.6 GB.
    result = run(
        database_url, "matrix", "noise", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20,) * 2)
    )
    assert result.returncode == 1
    assert result.stderr.startswith(b"Error: This machine has too little memory")
    assert len(result.stderr.splitlines()) == 2


def test_too_few_threads_is_a_message_and_a_bug_is_not_hidden(cli, monkeypatch):
    def fail(_):
        raise RuntimeError(cause)

    monkeypatch.setattr(binsim_db.Database, "collections", fail)
    cause = "can't start new thread"
    assert "too few threads" in cli("list").stderr
    cause = "a bug"
    with pytest.raises(RuntimeError, match="a bug"):
        cli("list")


@pytest.mark.deployment
def test_output_to_a_full_disk_is_a_message(database_url):
    """Needs Linux's /dev/full."""
    with open("/dev/full", "w") as full:
        result = run(database_url, "measures", stdout=full)
    assert (result.returncode, result.stderr) == (1, b"Error: [Errno 28] No space left on device\n")


def test_no_help_shows_braces_or_a_type_beside_a_flag(cli):
    def paths(command, *path):
        yield path
        for name, part in getattr(command, "commands", {}).items():
            yield from paths(part, *path, name)

    for path in paths(typer.main.get_command(app)):
        text = cli(*path, "--help").stdout
        assert "--help" in text
        assert not any(noise in text for noise in ("<bool>", "<str>", "<list")), path
        assert "{" not in next(line for line in text.splitlines() if "Usage:" in line), path
    assert "drop [OPTIONS] COLLECTION" in cli("drop").stderr
