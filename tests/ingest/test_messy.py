"""Small files in the layouts that real files have. Each is read right, at once or by the command that is proposed."""

import json
import shlex
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "messy"
CASES = json.loads((FOLDER / "cases.json").read_text())


def proposals(result):
    assert result.exit_code == 1
    assert result.stderr.splitlines()[-1].startswith("Try: binsim ingest "), result.stderr
    return [shlex.split(line)[2:] for line in result.stderr.splitlines() if line.startswith("Try: ")]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_each_file(cli, sql, case):
    result = cli("ingest", "c", FOLDER / case["file"], *case["options"])
    if result.exit_code and case["needs_advice"]:
        likeliest, *others = proposals(result)
        for command in others:
            assert cli(*command, "--dry-run").exit_code == 0
        result = cli(*likeliest)
    assert result.exit_code == 0, result.stderr
    bits = dict(sql.execute("SELECT key, bits FROM binsim.objects").fetchall())
    assert sql.execute("SELECT sum(cardinality(unknown)) FROM binsim.objects").fetchone() == (0,)
    expected = case["reading"]
    found = {"objects": len(bits), "attributes": len(max(bits.values()))}
    if "a" in expected:
        pairs = [one + other for one, other in zip(bits[expected["a"]], bits[expected["b"]], strict=True)]
        found |= {"a": expected["a"], "b": expected["b"]}
        found |= {count: pairs.count(pair) for count, pair in zip("qrst", ["11", "10", "01", "00"], strict=True)}
    assert found == expected
    assert sql.execute("SELECT count(*) FROM binsim.attributes WHERE kind = 'symmetric'").fetchone() == (0,)
    again = cli("ingest", "c", FOLDER / case["file"])  # The collection remembers how to read it.
    assert "0 objects added" in again.stdout or "The input has no keys" in again.stderr, again.output
