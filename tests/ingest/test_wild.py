"""Public files, exactly as their authors saved them."""

import json
import shlex

import pytest

pytestmark = pytest.mark.outside_data


def test_each_file_gives_its_recorded_counts(cli, sql, outside_data):
    for reading in json.loads((outside_data / "wild" / "readings.json").read_text()):
        name, options = reading["file"], shlex.split(reading["options"])
        path = outside_data / "wild" / name
        if options:
            refusal = cli("ingest", name, path)
            assert refusal.exit_code == 1
            assert options[0] in refusal.stderr
        assert cli("ingest", name, path, *options).exit_code == 0
        bits = dict(sql.execute("SELECT key, bits FROM binsim.objects WHERE collection = %s", [name]).fetchall())
        query = "SELECT sum(cardinality(unknown)) FROM binsim.objects WHERE collection = %s"
        (unknown,) = sql.execute(query, [name]).fetchone()
        cells = "".join(bits.values())
        pairs = list(zip(bits[reading["a"]], bits[reading["b"]], strict=True))
        found = {
            "objects": len(bits),
            "attributes": len(pairs),
            "ones": cells.count("1"),
            "missing": unknown,
        }
        found |= {count: pairs.count(tuple(pair)) for count, pair in zip("qrst", ["11", "10", "01", "00"], strict=True)}
        assert found == {fact: reading[fact] for fact in found}, name
