"""Structures become the fingerprints that RDKit itself makes of them."""

import gzip
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest
from rdkit import Chem, DataStructs
from rdkit.Chem import MACCSkeys, rdFingerprintGenerator

from binsim_db.core.errors import BinsimError, ConflictError, InputError

MOLECULES = {
    "ethanol": "CCO",
    "with hydrogens": "[H]OC([H])([H])C",
    "heavy water": "[2H]O[2H]",
    "aspirin": "CC(=O)Oc1ccccc1C(=O)O",
    "kekule phenol": "OC1=CC=CC=C1",
    "caffeine": "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
    "alanine": "C[C@H](N)C(=O)O",
    "false centre": "C[C@H](C)O",
    "butene": "C/C=C\\C",
    "nitrobenzene": "c1ccccc1N(=O)=O",
    "salt": "[Na+].CC(=O)[O-]",
    "indole": "c1ccc2[nH]ccc2c1",
    "cubane": "C12C3C4C1C5C2C3C45",
    "mercury": "C[Hg]Cl",
    "radical": "[CH2]C |^1:0|",
}
SMI = "".join(f"{smiles} {name}\n" for name, smiles in MOLECULES.items())
RECIPES = {
    None: rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048).GetFingerprint,
    "morgan(3)": rdFingerprintGenerator.GetMorganGenerator(radius=3, fpSize=2048).GetFingerprint,
    "Morgan(1, 100)": rdFingerprintGenerator.GetMorganGenerator(radius=1, fpSize=100).GetFingerprint,
    "maccs": MACCSkeys.GenMACCSKeys,
    "rdkit": Chem.RDKFingerprint,
    "rdkit(512)": lambda molecule: Chem.RDKFingerprint(molecule, fpSize=512),
    "pattern": Chem.PatternFingerprint,
    "pattern(1024)": lambda molecule: Chem.PatternFingerprint(molecule, 1024),
}


def vectors(recipe=None):
    return {name: RECIPES[recipe](Chem.MolFromSmiles(smiles)) for name, smiles in MOLECULES.items()}


def bits(recipe=None):
    return {name: vector.ToBitString() for name, vector in vectors(recipe).items()}


def record(smiles, title="", **tags):
    molblock = title + Chem.MolToMolBlock(Chem.MolFromSmiles(smiles) or Chem.MolFromSmiles(smiles, sanitize=False))
    return molblock + "".join(f">  <{tag}>  (1)\n{value}\n\n" for tag, value in tags.items()) + "$$$$\n"


@pytest.fixture
def workers(monkeypatch):
    monkeypatch.setattr("binsim_db.bits.fingerprint_pool.JOB_STRUCTURES", 2)
    monkeypatch.setattr("binsim_db.bits.fingerprint_pool.cores", lambda: 2)


@pytest.mark.parametrize("recipe", RECIPES)
def test_scores_are_rdkits_tanimoto(trial, recipe):
    trial.load(SMI, "a.smi", fingerprint=recipe)
    assert trial.bits() == bits(recipe)
    collection, expected = trial.db.collection(trial.name), vectors(recipe)
    for name, smiles in MOLECULES.items():
        found = {match.key: match.similarity for match in collection.search(smiles=smiles, k=100)}
        tanimoto = {key: DataStructs.TanimotoSimilarity(expected[name], other) for key, other in expected.items()}
        assert found == pytest.approx(tanimoto)


@pytest.mark.usefixtures("workers", "small_pieces")
def test_workers_give_the_same_in_the_same_order(trial, capfd):
    report = trial.load("C1CC broken\n" + SMI + "c1cccc1 odd\n", "a.smi", skip_invalid=True)
    assert trial.bits() == bits()
    assert "15 objects added, 0 unchanged, 2 invalid" in str(report)
    assert 'line 1: "C1CC" cannot be read' in str(report)
    assert capfd.readouterr() == ("", "")


@pytest.mark.usefixtures("workers")
def test_a_worker_that_dies_is_an_error(trial, monkeypatch):
    monkeypatch.setattr("binsim_db.bits.fingerprint_pool._PROGRAM", "raise SystemExit(1)")
    with pytest.raises(InputError, match="line 1: RDKit stopped"):
        trial.load(SMI, "a.smi")


SCRIPT = """
import os, signal, sys, threading, binsim_db
from binsim_db.bits import fingerprint_pool
fingerprint_pool.cores = lambda: 2
url, name, path, interrupt = sys.argv[1:]
print("started")
def ingest(progress=None):
    print(binsim_db.connect(url).ingest(name, path, progress=progress).added)
try:
    if interrupt:
        ingest(lambda _: os.killpg(0, signal.SIGINT))
    else:
        thread = threading.Thread(target=ingest)
        thread.start()
        thread.join()
except KeyboardInterrupt:
    print("interrupted")
try:
    os.waitpid(-1, os.WNOHANG)
except ChildProcessError:
    print("no worker is left")
"""


@pytest.mark.parametrize(("interrupt", "outcome"), [("", "4000"), ("yes", "interrupted")])
def test_a_script_with_no_guard_in_a_thread_or_interrupted(trial, module_database_url, interrupt, outcome):
    arguments = [trial.file(SCRIPT, "s.py"), module_database_url, trial.name, trial.file("CCO\n" * 4000, "a.smi")]
    result = subprocess.run(
        [sys.executable, *arguments, interrupt],
        capture_output=True,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert (result.stdout, result.stderr) == (f"started\n{outcome}\nno worker is left\n", "")
    assert trial.exists() == (not interrupt)


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.smi", "# two\nSMILES Name mw\nCCO ethanol 46.07\n\nc1ccccc1   benzene 78\n", {}),
        ("a.smi", "name\tsmiles\tmw\r\nethanol\tCCO\t46.07\r\nbenzene\tc1ccccc1\t78\r\n", {}),
        ("a.smi", "#SMILES\tID\tmw\nCCO\tethanol\t46.07\nc1ccccc1\tbenzene\t78", {}),
        ("a.smi", "smiles,name,mw\nCCO,ethanol,46.07\nc1ccccc1,benzene,78\n", {}),
        ("a.csv", "id;smiles;mw\nethanol; CCO;46,07\nbenzene;c1ccccc1;78\n", {"smiles": "SMILES"}),
        ("a.sdf", record("CCO", "ethanol", mw=46.07) + "\n\n" + record("c1ccccc1", "benzene", mw=78) + "\n", {}),
        ("a.sdf.gz", record("OCC", ID="ethanol", mw=46.07) + record("c1ccccc1", ID="benzene", mw=78)[1:], {}),
    ],
)
@pytest.mark.usefixtures("small_pieces")
def test_names_are_keys_and_the_rest_is_metadata(trial, name, text, options):
    trial.load(gzip.compress(text.encode()) if name.endswith(".gz") else text, name, **options)
    metadata = {key: {f.lower(): value for f, value in fields.items()} for key, fields in trial.metadata().items()}
    assert metadata == {"ethanol": {"smiles": "CCO", "mw": 46.07}, "benzene": {"smiles": "c1ccccc1", "mw": 78}}
    assert trial.bits()["ethanol"] == bits()["ethanol"]


def test_an_sd_file_gives_rdkits_bits_and_tags_of_several_lines(trial):
    records = [record(smiles, name) for name, smiles in MOLECULES.items()]
    path = trial.file("".join(records) + record("N", "last", note="one\n> two"), "a.sdf")
    trial.ingest(path)
    assert trial.bits() == {m.GetProp("_Name"): RECIPES[None](m).ToBitString() for m in Chem.SDMolSupplier(path)}
    assert trial.metadata()["last"] == {"smiles": "N", "note": "one\n> two"}


@pytest.mark.parametrize("text", ["ZINC1\tCCO\nZINC2\tCCN\n", "ZINC1,CCO\nZINC2,CCN\n", "ZINC1 CCO\nZINC2 CCN\n"])
def test_the_name_may_come_first(trial, text):
    trial.load(text, "a.smi")
    assert trial.metadata() == {"ZINC1": {"smiles": "CCO"}, "ZINC2": {"smiles": "CCN"}}


def test_missing_and_repeated_names(trial):
    trial.load("CCO\nCCN\n", "a.smi")
    assert trial.metadata() == {"1": {"smiles": "CCO"}, "2": {"smiles": "CCN"}}
    with pytest.raises(InputError, match=r"(?s)line 2: the key is blank.*no_id=True"):
        trial.another().load("CCO smiles of joy\nCCN\n", "a.smi")
    with pytest.raises(ConflictError, match=r'(?s)line 2: the key "same".*no_id=True'):
        trial.another().load("CCO same\nCCN same\n", "a.smi")
    trial.load("CCO same\nCCN\n", "a.smi", no_id=True, replace_all=True)
    assert trial.metadata() == {"1": {"smiles": "CCO", "name": "same"}, "2": {"smiles": "CCN"}}
    trial.load(record("OCC", "same") + record("NCC", "same"), "a.sdf", id="smiles", replace_all=True)
    assert trial.metadata() == {"CCO": {"title": "same"}, "CCN": {"title": "same"}}


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ("C1CC", "not a valid SMILES"),
        ("CN(C)(C)(C)C", "valence"),
        ("C CO", "not a valid"),
        ("CCé", "not a"),
        (None, "no atoms"),
    ],
)
def test_a_bad_structure_names_its_row_and_the_way_out(trial, capfd, cell, reason):
    frame = pd.DataFrame({"id": ["a", "b"], "structure": ["CCO", cell]})
    with pytest.raises(InputError, match=f"row 2: .*{reason}.*skip_invalid=True"):
        trial.ingest(frame, smiles="structure")
    assert trial.ingest(frame, smiles="structure", skip_invalid=True).invalid == 1
    assert list(trial.bits()) == ["a"]
    assert capfd.readouterr() == ("", "")


def test_a_bad_record_names_its_first_line(trial):
    good = record("CCO", "a")
    with pytest.raises(InputError, match=f"line {len(good.splitlines()) + 1}: the structure .*valence"):
        trial.load(good + record("CN(C)(C)(C)C", "b"), "a.sdf")
    with pytest.raises(InputError, match="Nor can any other"):
        trial.load("id,a\nk,1\n", "a.sdf", skip_invalid=True)


@pytest.mark.parametrize("through", ["a.csv", "a.jsonl", "a.parquet", "a.fps"])
def test_the_recipe_is_remembered_through_an_export(trial, through):
    trial.load(SMI, "a.smi", fingerprint="maccs")
    copy = trial.another()
    copy.ingest(trial.export(through))
    copy.load("CCN amine\n", "b.smi")
    assert copy.bits()["amine"] == MACCSkeys.GenMACCSKeys(Chem.MolFromSmiles("CCN")).ToBitString()
    assert trial.db.collection(copy.name).search(smiles="NCC", k=1)[0].key == "amine"
    with pytest.raises(InputError, match=r"morgan\(2,167\).*maccs"):
        copy.load("CCC propane\n", "b.smi", fingerprint="morgan(2,167)")


def test_fingerprints_made_elsewhere_have_no_recipe_until_it_is_named(trial):
    trial.ingest(vectors())
    collection = trial.db.collection(trial.name)
    with pytest.raises(InputError, match="no recipe"):
        collection.search(smiles="CCO")
    with pytest.raises(InputError, match="fingerprint='morgan"):
        collection.search_many(trial.file("CCCl q\n", "q.smi"))
    trial.ingest(trial.folder / "q.smi", fingerprint="morgan")
    assert collection.search(smiles="C[Hg]Cl")[0].key == "mercury"


def test_the_command_line(cli, tmp_path, caplog):
    (tmp_path / "a.smi").write_text(SMI)
    (tmp_path / "q.csv").write_text("id,structure\nq,OC(=O)c1ccccc1OC(C)=O\nbad,C1\n")
    assert cli("ingest", "m", tmp_path / "a.smi").exit_code == 0
    assert "1,caffeine,1.0," in cli("search", "m", "--smiles", MOLECULES["caffeine"], "--output", "csv").stdout
    assert '--smiles: "C1" cannot be read' in cli("search", "m", "--smiles", "C1").stderr
    queries = ("search", "m", "--queries", tmp_path / "q.csv", "--smiles", "structure", "--output", "csv")
    assert "--skip-invalid" in cli(*queries).stderr
    assert "1,aspirin,1.0," in cli(*queries, "--skip-invalid").stdout
    assert "Left out 1 invalid structure" in caplog.text


@pytest.mark.parametrize("recipe", ["ecfp", "maccs(5)", "morgan(2,0)", "morgan(1024)", "rdkit(2000000)"])
def test_a_wrong_recipe(trial, recipe):
    with pytest.raises(InputError, match="fingerprint"):
        trial.load(SMI, "a.smi", fingerprint=recipe)


def test_without_rdkit_the_message_says_how_to_get_it(trial, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(BinsimError, match="pip install rdkit"):
        trial.load(SMI, "a.smi")


def test_a_parent_recipe_strips_salts_from_objects_and_queries(trial):
    forms = "OC(=O)c1ccccc1 acid\n[Na+].[O-]C(=O)c1ccccc1 salt\nCN.OS(=O)(=O)O sulfate\n"
    trial.load(forms, "a.smi", fingerprint="morgan+parent")
    plain = RECIPES[None]
    acid, amine = (plain(Chem.MolFromSmiles(smiles)).ToBitString() for smiles in ("OC(=O)c1ccccc1", "CN"))
    assert trial.bits() == {"acid": acid, "salt": acid, "sulfate": amine}
    (found,) = trial.db.collection(trial.name).search(smiles="C[NH3+].[Cl-]", min_similarity=1)
    assert found.metadata == {"smiles": "CN.OS(=O)(=O)O"}
    with pytest.raises(BinsimError, match="cannot be compared"):
        trial.load("CCO ethanol\n", "b.smi", fingerprint="morgan")
