"""From a file of SMILES to searchable, against a plain RDKit loop on one core that only makes the fingerprints."""

import numpy as np

from benchmarks import datasets
from benchmarks.harness import timed
from benchmarks.loading import ingest

MOLECULES = 200_000
CHECKED_QUERIES = 20


def smiles_file(count):
    def write(path):
        molecules = datasets.moses_smiles("train.csv.gz", count, 1)
        path.write_text("".join(f"{smiles} m{number}\n" for number, smiles in enumerate(molecules)))

    return datasets.cached_file(f"moses-{count}.smi", write)


def run(bench, count=MOLECULES):
    from rdkit import Chem, DataStructs
    from rdkit.Chem import rdFingerprintGenerator

    path, morgan = smiles_file(count), rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)

    def loop():
        with path.open() as lines:
            return [morgan.GetFingerprint(Chem.MolFromSmiles(line.split()[0])) for line in lines]

    bench.db.ingest("warm", datasets.molecules()[0][:70_000], packed=True, replace_all=True)  # compiles the kernels
    runs = []
    for _ in range(3):
        seconds, peak = ingest(bench, "structures", path, count)
        bench.rest()
        peer_seconds, vectors = timed(loop)
        runs.append((seconds, peer_seconds, peak))

    stored = bench.sql.cursor().stream("SELECT key, bits::text FROM binsim.objects WHERE collection = 'structures'")
    assert sum(bits == vectors[int(key[1:])].ToBitString() for key, bits in stored) == count
    for smiles in datasets.moses_smiles("test_scaffolds.csv.gz", CHECKED_QUERIES, 2):
        scores = DataStructs.BulkTanimotoSimilarity(morgan.GetFingerprint(Chem.MolFromSmiles(smiles)), vectors)
        found = bench.db.collection("structures").search(smiles=smiles)
        assert np.allclose([match.similarity for match in found], sorted(scores, reverse=True)[:10])
        assert np.allclose([match.similarity for match in found], [scores[int(match.key[1:])] for match in found])

    seconds, peer_seconds, peak = np.median(runs, axis=0).tolist()
    data = f"molecules, {count:,}"
    bench.report(data, "SMILES to searchable", seconds, "RDKit's fingerprints alone, one core", peer_seconds, 1 / 0.75)
    bench.note(data, "SMILES: peak memory of the client, without its workers", f"{peak:.2f} GB")
