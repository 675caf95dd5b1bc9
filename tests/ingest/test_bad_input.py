"""Past a limit the refusal is clear, and no input gets anything but our own errors."""

import json
import random
import zipfile
from collections import Counter

import openpyxl
import pytest

from binsim_db.core import limits
from binsim_db.core.errors import BinsimError, InputError, LimitError
from tests.trials import TEXTBOOK

NESTED = "[" * limits.MAX_METADATA_DEPTH + "]" * limits.MAX_METADATA_DEPTH
PAST_A_LIMIT = {
    "width": ("a.fps", f"#num_bits={limits.MAX_WIDTH + 1}\n"),
    "columns": ("a.csv", "a," * 2 * limits.MAX_WIDTH),
    "key": ("a.csv", f"id,a\n{'é' * (limits.MAX_KEY_BYTES // 2 + 1)},1\n"),
    "name": ("a.csv", f"id,{'n' * (limits.MAX_NAME_BYTES + 1)}\nk,1\n"),
    "item": ("a.baskets", "n" * (limits.MAX_NAME_BYTES + 1)),
    "metadata": ("a.csv", f"id,a,note\nk,1,{'x' * limits.MAX_METADATA_BYTES}\n"),
    "nesting in a record": ("a.jsonl", f'{{"key": "k", "present": [], "metadata": {{"a": {NESTED}}}}}'),
    "nesting in a column": ("a.jsonl", f'{{"id": "k", "a": true, "b": {NESTED}}}'),
    "endless nesting": ("a.jsonl", '{"a":' * 100_000),
}


@pytest.mark.parametrize(("name", "text"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_limits(trial, name, text):
    with pytest.raises(LimitError):
        trial.load(text, name)
    assert not trial.exists()


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("layout", [{"format": "baskets"}, {"items": "1", "no_header": True, "no_id": True}])
def test_too_many_items_are_refused_before_most_are_coded(trial, monkeypatch, layout):
    monkeypatch.setattr("binsim_db.ingest.coding.items.MANY_NAMES", 20)
    for module in ("items", "codebook"):
        monkeypatch.setattr(f"binsim_db.ingest.coding.{module}.MAX_WIDTH", 500)
    coded = []
    with pytest.raises(LimitError, match="500 attributes at most"):
        trial.load("".join(f"i{number}\n" for number in range(501)), progress=coded.append, **layout)
    assert sum(coded) <= 20
    assert trial.load("".join(f"i{number}\n" for number in range(500)), **layout).added == 500


def test_a_repeated_id_of_a_fingerprint_is_advised_nothing_that_fps_refuses(trial):
    with pytest.raises(BinsimError, match="has other bits") as refusal:
        trial.load("01\ta\n02\ta\n", "a.fps")
    assert str(refusal.value).endswith("merge or skip.")


def test_an_endless_line(trial):
    with pytest.raises(LimitError, match="line 2: a line may hold"):
        trial.load("a\n" + "b" * (limits.MAX_LINE_CHARACTERS + 1), format="baskets")


def test_a_workbook_that_unpacks_too_large(trial):
    with zipfile.ZipFile(trial.folder / "a.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "<worksheet/>")
        archive.filelist[0].file_size = limits.MAX_WORKBOOK_BYTES + 1
    with pytest.raises(LimitError, match="unpacks to more than"):
        trial.ingest(trial.folder / "a.xlsx")


def test_a_workbook_with_a_cell_in_the_far_corner(trial):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(trial.folder / "a.xlsx")
    with pytest.raises(LimitError, match="1,048,576 rows by 16,384 columns"):
        trial.ingest(trial.folder / "a.xlsx")


@pytest.mark.parametrize("text", ["\0", "\ud800"])
@pytest.mark.parametrize("field", ["key", "present", "metadata"])
def test_text_that_postgresql_cannot_hold(trial, field, text):
    values = {"key": text, "present": [text], "metadata": {"a": text}}
    with pytest.raises(InputError, match=r"zero byte|not Unicode"):
        trial.load(json.dumps({"key": "k", "present": ["a"], field: values[field]}), "a.jsonl")


def test_hostile_text_stays_text(trial):
    text = "'); DROP TABLE binsim._object; -- %s [red]\x1b[2J $1 \\N"
    trial.load(f"id,{text},note\n{text},1,{text}\n")
    assert (trial.items(), trial.metadata()) == ({text: {text}}, {text: {"note": text}})


SEEDS = {
    "a.fps": b"#FPS1\n#num_bits=10\n#type=A/1\n0102\ta\tCCO\nff03\tb\n",
    "a.baskets": b'milk,"brown bread",tea\n"jam,tea"\n1 2 3\n',
    "a.csv": TEXTBOOK.encode(),
    "a.jsonl": b'{"key": "a", "present": ["x", 1], "unknown": [], "metadata": {"n": 1.5}}\n{"key": 2, "present": []}\n',
}
SPLINTERS = [
    *(bytes([byte]) for byte in b'\0\t\n\r "#=,;|019fx-[]{}\xff\x1f'),
    "é".encode(),
    b"\n\n",
    b"null",
]


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(content) + 1)
        content[start : start + rng.choice([0, 0, 1, 1, 4, 30])] = rng.choice([b"", *SPLINTERS])
    return bytes(content)


@pytest.mark.parametrize("name", SEEDS)
def test_fuzzed_files_load_or_get_our_own_error(trial, name):
    rng, outcomes = random.Random(name), Counter()
    for turn in range(250):
        try:
            trial.load(mutated(SEEDS[name], rng), name, dry_run=turn % 10 > 0, replace_all=True)
            outcomes["loaded"] += 1
        except BinsimError:
            outcomes["refused"] += 1
    assert min(outcomes["loaded"], outcomes["refused"]) > 5
