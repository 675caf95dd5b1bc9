"""The commands and methods, as a user meets them."""

import csv
import json
import signal
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from binsim_db.core import limits
from binsim_db.core.errors import BinsimError, ConflictError, InputError, LimitError, NotFoundError
from tests.analysis.tables import UNKNOWN, load


def table(result):
    assert result.exit_code == 0, result.output
    return list(csv.reader(result.stdout.splitlines()))


def svg_texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_the_textbook_table_through_the_commands(patients, cli):
    header, *rows = table(cli("neighbors", "patients", "-k", 1, "--output", "csv"))
    assert header == ["key", "rank", "neighbor", "similarity", "distance"]
    assert [row[:3] for row in rows] == [["Jack", "1", "Mary"], ["Mary", "1", "Jack"], ["Jim", "1", "Jack"]]

    assert json.loads(cli("pairs", "patients", "--max-distance", 0.7, "--output", "json").stdout) == [
        {"a": "Jack", "b": "Mary", "similarity": pytest.approx(2 / 3), "distance": pytest.approx(1 / 3)},
        {"a": "Jack", "b": "Jim", "similarity": pytest.approx(1 / 3), "distance": pytest.approx(2 / 3)},
    ]

    header, *rows = table(cli("matrix", "patients", "--measure", "mixed", "--output", "csv"))
    assert header == ["key", "Jack", "Mary", "Jim"]
    assert [row[0] for row in rows] == header[1:]
    assert [[float(cell) for cell in row[1:]] for row in rows] == [
        [0, 0.5, 0.5],
        [0.5, 0, 0.8],
        [0.5, 0.8, 0],
    ]

    for method in ("components", "butina"):
        result = cli("cluster", "patients", "--min-similarity", 0.5, "--method", method, "--output", "csv")
        assert table(result) == [["key", "cluster"], ["Jack", "1"], ["Mary", "1"], ["Jim", "2"]]


def test_where_narrows_both_sides(patients, cli):
    rows = table(cli("neighbors", "patients", "--where", "age<50", "--output", "csv"))
    assert [(row[0], row[2]) for row in rows[1:]] == [("Jack", "Jim"), ("Jim", "Jack")]


@pytest.mark.usefixtures("either_way")
def test_no_objects_give_empty_results(patients):
    nobody = {"where": "age>100"}
    assert patients.neighbors(**nobody).to_pandas().shape == (0, 5)
    assert list(patients.pairs(max_distance=1, **nobody)) == []
    assert patients.matrix(**nobody).square().shape == (0, 0)
    assert patients.neighbor_graph(**nobody).distances.shape == (0, 0)
    for method in ("components", "butina"):
        assert list(patients.cluster(max_distance=1, method=method, **nobody)) == []


def test_a_stream_keeps_its_snapshot_and_reports_progress(patients, sql):
    steps = []
    stream = patients.neighbors(progress=lambda done, total: steps.append((done, total)))
    sql.execute("DELETE FROM binsim.objects WHERE key = 'Mary'")

    assert list(stream.to_pandas().neighbor) == ["Mary", "Jim", "Jack", "Jim", "Jack", "Mary"]
    assert sum(done for done, _ in steps) == steps[0][1] == 3
    assert len(list(stream)) == 6


def test_pairs_that_cannot_be_compared(db, sql, cli, tmp_path):
    name = load(sql, [[1, UNKNOWN], [UNKNOWN, 1], [1, 1]], ["key", "b", "c"])
    assert table(cli("matrix", name, "--output", "csv"))[1][2] == "NA"
    first = json.loads(cli("matrix", name, "--output", "json").stdout)[0]
    assert first == {"": "key", "key": 0, "b": None, "c": 0}
    texts = svg_texts(db.collection(name).plot(tmp_path / "gaps.svg"))
    assert texts.count("NA") == 2


def test_a_measure_with_a_direction(patients, tmp_path):
    matrix = patients.matrix(measure="tversky(1,0)")
    frame = matrix.to_pandas()
    assert (frame.at["Jack", "Mary"], frame.at["Mary", "Jack"]) == (0, pytest.approx(1 / 3))
    with pytest.raises(InputError, match="square"):
        np.asarray(matrix)
    assert "distance from row to column" in svg_texts(patients.plot(tmp_path / "a.svg", measure="tversky(1,0)"))


def test_wrong_calls_are_refused_when_made(patients, tmp_path):
    for call in (patients.pairs, patients.cluster):
        with pytest.raises(InputError, match="min_similarity or max_distance"):
            call()
    with pytest.raises(InputError, match="components or butina"):
        patients.cluster(max_distance=0.5, method="kmeans")
    with pytest.raises(NotFoundError, match="jaccard"):
        patients.neighbors(measure="jacard")
    with pytest.raises(InputError, match=r"\.png or \.svg"):
        patients.plot(tmp_path / "picture.doc")
    with pytest.raises(InputError, match="at least 2"):
        patients.plot(tmp_path / "picture.png", where="age>50")
    with pytest.raises(InputError, match="Cannot write"):
        patients.plot(tmp_path / "missing" / "picture.png")


def test_too_many_objects_are_refused_with_the_size_and_the_alternative(patients, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_MATRIX_OBJECTS", 2)
    monkeypatch.setattr(limits, "MAX_PLOT_OBJECTS", 2)
    with pytest.raises(LimitError, match=r"3 objects has 9 cells.*where, or use neighbors or pairs"):
        patients.matrix()
    with pytest.raises(LimitError, match="3 objects"):
        patients.plot(tmp_path / "picture.png")
    assert patients.matrix(where="age>30").keys == ["Jack", "Mary"]


def test_plot_overwrites_only_when_forced(patients, cli, tmp_path):
    picture = tmp_path / "patients.png"
    picture.write_text("mine")
    with pytest.raises(ConflictError, match="force"):
        patients.plot(picture)
    assert picture.read_text() == "mine"
    assert cli("plot", "patients", picture, "--force").exit_code == 0
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_awkward_keys_stay_text(db, sql, cli, tmp_path):
    keys = [r"$\frac{$", "$x$", "<b>&", "=1+1", "a\x1b[31m", "漢字"]
    name = load(sql, np.ones((6, 3)), keys)

    texts = svg_texts(db.collection(name).plot(tmp_path / "keys.svg", measure="gower"))
    assert {*keys} - {*texts} == {"a\x1b[31m"}
    assert f"{name}: mixed distance" in texts

    rows = table(cli("matrix", name, "--output", "csv"))
    assert not any(cell.startswith("=") for row in rows for cell in row)


def test_a_png_draws_no_key_as_a_box(db, sql, tmp_path, monkeypatch):
    from matplotlib import get_data_path
    from matplotlib.figure import Figure
    from matplotlib.font_manager import fontManager

    def save(figure, *arguments, **options):
        labels.extend(figure.axes[0].get_yticklabels())
        return real_save(figure, *arguments, **options)

    labels, real_save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", save)
    # Of matplotlib's own fonts, only STIX has the Japanese letter, and none has the Chinese one.
    monkeypatch.setattr(fontManager, "ttflist", [f for f in fontManager.ttflist if f.fname.startswith(get_data_path())])
    db.collection(load(sql, np.ones((3, 3)), ["Łódź", "の", "漢"])).plot(tmp_path / "keys.png")
    assert {label.get_text() for label in labels} == {"Łódź", "の", "\\u6f22"}
    assert any(family.startswith("STIX") for family in labels[0].get_fontfamily())


def test_plot_says_how_to_get_matplotlib(patients, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(BinsimError, match="pip install matplotlib"):
        patients.plot(tmp_path / "picture.png")


def test_small_collections_need_no_compiler(patients, database_url):
    program = """
import sys, binsim_db, binsim_db.cli.analysis
assert "numpy" not in sys.modules
patients = binsim_db.connect(sys.argv[1]).collection("patients")
list(patients.neighbors()), patients.matrix(), patients.cluster(max_distance=0.5)
assert "numba" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", program, database_url], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_huge_result_streams_and_ctrl_c_ends_it_quietly(db, database_url):
    db.ingest("noise", np.random.default_rng(5).random((30_000, 40)) < 0.5)  # 450 million pairs
    # A test run in the background passes on an ignored SIGINT.
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    program = [sys.executable, "-c", f"{listen}; from binsim_db.cli.main import main; main()"]
    arguments = ["pairs", "noise", "--max-distance", "1", "--output", "csv", "--database", database_url]
    with subprocess.Popen([*program, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as command:
        try:
            assert command.stdout.readline() == b"a,b,similarity,distance\n"
            assert command.stdout.readline().startswith(b"1,")
            command.send_signal(signal.SIGINT)
            _, errors = command.communicate(timeout=30)
        finally:
            command.kill()
    assert command.returncode == 130
    assert b"Traceback" not in errors
