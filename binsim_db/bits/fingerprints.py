"""Fingerprints of molecules, by RDKit."""

import os
import pickle
import re
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple, Self

lazy from rdkit import Chem, DataStructs, rdBase
lazy from rdkit.Chem import rdFingerprintGenerator, rdMolDescriptors
lazy from rdkit.Chem.MolStandardize import rdMolStandardize

from binsim_db.core.errors import BinsimError, InputError, LimitError
from binsim_db.core.limits import MAX_RADIUS, MAX_WIDTH
from binsim_db.core.messages import option, quoted

TYPE_PREFIX = "binsim-RDKit "
MACCS_BITS = 167
STEP_STRUCTURES = 50
# Each kind's parameters when they are not given. The last is the number of bits.
_DEFAULTS: dict[str, tuple[int, ...]] = {"morgan": (2, 2048), "rdkit": (2048,), "pattern": (2048,), "maccs": ()}
_SPELLING = re.compile(r"([a-z]+)(?:\(([0-9]{1,9}(?:,[0-9]{1,9})*)\))?(\+parent)?")
# A hydrogen that is written as an atom, or an extension after a space.
_NEEDS_FULL_PARSE = re.compile(r"\[[0-9]*(?:H(?![a-z])|#)|\s")
_SILENCE = threading.Lock()  # RDKit has one switch for the whole process's logging.


@dataclass(frozen=True)
class Recipe:
    """How a structure becomes bits."""

    kind: str = "morgan"
    parameters: tuple[int, ...] = _DEFAULTS["morgan"]
    of_parent: bool = False  # Salts, solvents and charges are taken off first.

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _SPELLING.fullmatch("".join(text.lower().split()))
        given = tuple(map(int, found[2].split(","))) if found and found[2] else ()
        if not found or found[1] not in _DEFAULTS or len(given) > len(_DEFAULTS[found[1]]):
            raise InputError(
                f"{option('fingerprint')} is morgan, maccs, rdkit or pattern, not {quoted(text)}. "
                "Other sizes are spelt morgan(RADIUS,BITS), rdkit(BITS) and pattern(BITS). "
                "With +parent after it, as in morgan+parent, salts are stripped."
            )
        recipe = cls(found[1], given + _DEFAULTS[found[1]][len(given) :], bool(found[3]))
        if not 0 < recipe.width <= MAX_WIDTH:
            raise LimitError(f"{option('fingerprint')}: a fingerprint has from 1 to {MAX_WIDTH:,} bits.")
        if recipe.kind == "morgan" and recipe.parameters[0] > MAX_RADIUS:
            raise LimitError(f"{option('fingerprint')}: in morgan(RADIUS,BITS) the radius is {MAX_RADIUS} at most.")
        return recipe

    @classmethod
    def of_type(cls, fingerprint_type: str | None) -> Self | None:
        """The recipe that a collection's type of fingerprint stands for, if we made them."""
        if fingerprint_type and fingerprint_type.startswith(TYPE_PREFIX):
            return cls.parse(fingerprint_type.removeprefix(TYPE_PREFIX))
        return None

    @property
    def width(self) -> int:
        return self.parameters[-1] if self.parameters else MACCS_BITS

    def __str__(self) -> str:
        sizes = f"({','.join(map(str, self.parameters))})" if self.parameters else ""
        return self.kind + sizes + "+parent" * self.of_parent


class Job(NamedTuple):
    recipe: Recipe
    structures: Sequence[str]
    are_molblocks: bool = False


class Fingerprints(NamedTuple):
    bits: bytes  # of the structures that could be read, each byte with its lowest bit first
    smiles: list[str]  # of those too, if they were molblocks
    faults: dict[int, str]  # why each of the others could not


def require_rdkit() -> None:
    if find_spec("rdkit") is None:
        raise BinsimError("Molecules need RDKit, which the extra `chem` brings: pip install rdkit")


def fingerprints(job: Job) -> Fingerprints:
    """Each step is taken for several molecules in a row, which keeps its code in the processor's cache."""
    bits: list[bytes] = []
    smiles: list[str] = []
    faults: dict[int, str] = {}

    def each(step: Callable[[Any], Any], inputs: dict[int, Any]) -> dict[int, Any]:
        results = {}
        for number, value in inputs.items():
            try:
                results[number] = step(value)
            except (ValueError, RuntimeError) as error:
                faults[number] = " ".join(str(error).split())
        return results

    with _SILENCE, rdBase.BlockLogs():
        parse, sanitize = _parsers(job.are_molblocks)
        for start in range(0, len(job.structures), STEP_STRUCTURES):
            structures = dict(enumerate(job.structures[start : start + STEP_STRUCTURES], start))
            molecules = each(sanitize, each(parse, structures))
            written = each(Chem.MolToSmiles, molecules) if job.are_molblocks else molecules
            vectors = each(_maker(job.recipe), {number: molecules[number] for number in written})
            bits += map(DataStructs.BitVectToBinaryText, vectors.values())
            smiles += [written[number] for number in vectors] if job.are_molblocks else []
    return Fingerprints(b"".join(bits), smiles, dict(sorted(faults.items())))


def query_hex(smiles: str, collection: str, fingerprint_type: str | None) -> str:
    """One molecule's fingerprint, made as the collection's were, in the hex of an FPS file."""
    if (recipe := Recipe.of_type(fingerprint_type)) is None:
        raise InputError(
            f"{quoted(collection)} was not loaded from structures, so it has no recipe for {option('smiles')}. "
            f"Give the query's fingerprint to {option('hex')} or {option('bits')}."
        )
    require_rdkit()
    made = fingerprints(Job(recipe, [str(smiles).strip()]))
    if made.faults:
        raise InputError(f"{option('smiles')}: {quoted(smiles)} cannot be read: {made.faults[0]}.")
    return made.bits.hex()


@cache
def _maker(recipe: Recipe) -> Callable[[Any], Any]:
    makers: dict[str, Callable[[], Callable[[Any], Any]]] = {
        "morgan": lambda: (
            rdFingerprintGenerator.GetMorganGenerator(radius=recipe.parameters[0], fpSize=recipe.width).GetFingerprint
        ),
        "rdkit": lambda: rdFingerprintGenerator.GetRDKitFPGenerator(fpSize=recipe.width).GetFingerprint,
        "pattern": lambda: lambda molecule: Chem.PatternFingerprint(molecule, recipe.width),
        "maccs": lambda: rdMolDescriptors.GetMACCSKeysFingerprint,
    }
    make = makers[recipe.kind]()
    return (lambda molecule: make(_parent(molecule))) if recipe.of_parent else make


def _parent(molecule: Any) -> Any:
    """The largest organic fragment, with no charge that a hydrogen can balance."""
    largest = rdMolStandardize.LargestFragmentChooser(preferOrganic=True).choose(molecule)
    parent = rdMolStandardize.Uncharger().uncharge(largest)
    Chem.SanitizeMol(parent)
    return parent


def _parsers(are_molblocks: bool) -> tuple[Callable[[str], Any], Callable[[Any], Any]]:
    """RDKit's usual parsing in two steps, with a reason for each failure. The first says whether it did both.

    A plain SMILES is spared stereochemistry, conjugation and hybridization, on which no recipe depends.
    """
    bare, full = Chem.SmilesParserParams(), Chem.SmilesParserParams()
    bare.sanitize = bare.removeHs = False
    bare.parseName = full.parseName = False  # Otherwise "C CO" would be methane with the name CO.
    needed = Chem.SANITIZE_ALL ^ Chem.SANITIZE_SETCONJUGATION ^ Chem.SANITIZE_SETHYBRIDIZATION
    needed ^= Chem.SANITIZE_CLEANUPCHIRALITY | Chem.SANITIZE_CLEANUPATROPISOMERS

    def parse(text: str) -> tuple[Any, bool]:
        if are_molblocks:
            whole = Chem.MolFromMolBlock(text)
            return (whole, True) if whole else (Chem.MolFromMolBlock(text, sanitize=False), False)
        if not text.isascii() or not text.isprintable():  # RDKit would drop such characters from the ends.
            return None, False
        whole = _NEEDS_FULL_PARSE.search(text) and Chem.MolFromSmiles(text, full)
        return (whole, True) if whole else (Chem.MolFromSmiles(text, bare), False)

    def sanitize(parsed: tuple[Any, bool]) -> Any:
        molecule, is_whole = parsed
        if molecule is None:
            raise ValueError(f"it is not a valid {'molfile' if are_molblocks else 'SMILES'}")
        if not molecule.GetNumAtoms():
            raise ValueError("it has no atoms")
        if not is_whole:
            Chem.SanitizeMol(molecule, needed)
        return molecule

    return parse, sanitize


def serve() -> None:
    """Answers each job on standard input, until that is closed. Whatever a library prints stays out of the answers."""
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            pickle.dump(fingerprints(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()
