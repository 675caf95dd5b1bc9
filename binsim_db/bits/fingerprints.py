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

from binsim_db.core.errors import BinsimError, InputError, LimitError
from binsim_db.core.limits import MAX_RADIUS, MAX_WIDTH
from binsim_db.core.messages import option, quoted

TYPE_PREFIX = "binsim-RDKit "
MACCS_BITS = 167
# Each kind's parameters when they are not given. The last is the number of bits.
_DEFAULTS: dict[str, tuple[int, ...]] = {"morgan": (2, 2048), "rdkit": (2048,), "pattern": (2048,), "maccs": ()}
_SPELLING = re.compile(r"([a-z]+)(?:\(([0-9]{1,9}(?:,[0-9]{1,9})*)\))?")
# A hydrogen that is written as an atom, or an extension after a space.
_NEEDS_FULL_PARSE = re.compile(r"\[[0-9]*(?:H(?![a-z])|#)|\s")
_SILENCE = threading.Lock()  # RDKit has one switch for the whole process's logging.


@dataclass(frozen=True)
class Recipe:
    """How a structure becomes bits."""

    kind: str = "morgan"
    parameters: tuple[int, ...] = _DEFAULTS["morgan"]

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _SPELLING.fullmatch("".join(text.lower().split()))
        given = tuple(map(int, found[2].split(","))) if found and found[2] else ()
        if not found or found[1] not in _DEFAULTS or len(given) > len(_DEFAULTS[found[1]]):
            raise InputError(
                f"{option('fingerprint')} is morgan, maccs, rdkit or pattern, not {quoted(text)}. "
                "Other sizes are spelt morgan(RADIUS,BITS), rdkit(BITS) and pattern(BITS)."
            )
        recipe = cls(found[1], given + _DEFAULTS[found[1]][len(given) :])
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
        return self.kind + (f"({','.join(map(str, self.parameters))})" if self.parameters else "")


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
    from rdkit import Chem, DataStructs, rdBase

    bits, smiles, faults = [], [], {}
    with _SILENCE, rdBase.BlockLogs():
        make, parse = _maker(job.recipe), _parser(job.are_molblocks)
        for number, structure in enumerate(job.structures):
            try:
                molecule = parse(structure)
                vector = make(molecule)
                smiles += [Chem.MolToSmiles(molecule)] if job.are_molblocks else []
                bits.append(DataStructs.BitVectToBinaryText(vector))
            except (ValueError, RuntimeError) as error:
                faults[number] = " ".join(str(error).split())
    return Fingerprints(b"".join(bits), smiles, faults)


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
    from rdkit import Chem
    from rdkit.Chem import rdFingerprintGenerator, rdMolDescriptors

    makers: dict[str, Callable[[], Callable[[Any], Any]]] = {
        "morgan": lambda: (
            rdFingerprintGenerator.GetMorganGenerator(radius=recipe.parameters[0], fpSize=recipe.width).GetFingerprint
        ),
        "rdkit": lambda: rdFingerprintGenerator.GetRDKitFPGenerator(fpSize=recipe.width).GetFingerprint,
        "pattern": lambda: lambda molecule: Chem.PatternFingerprint(molecule, recipe.width),
        "maccs": lambda: rdMolDescriptors.GetMACCSKeysFingerprint,
    }
    return makers[recipe.kind]()


def _parser(are_molblocks: bool) -> Callable[[str], Any]:
    """RDKit's usual parsing, but with a reason for each failure, and without stereochemistry, which no recipe uses."""
    from rdkit import Chem

    bare, full = Chem.SmilesParserParams(), Chem.SmilesParserParams()
    bare.sanitize = bare.removeHs = False
    bare.parseName = full.parseName = False  # Otherwise "C CO" would be methane with the name CO.

    def sanitized(molecule: Any) -> Any:
        if molecule is None:
            raise ValueError(f"it is not a valid {'molfile' if are_molblocks else 'SMILES'}")
        Chem.SanitizeMol(molecule)
        return molecule

    def parse(text: str) -> Any:
        if are_molblocks:
            molecule = Chem.MolFromMolBlock(text) or sanitized(Chem.MolFromMolBlock(text, sanitize=False))
        elif not text.isascii() or not text.isprintable():  # RDKit would drop such characters from the ends.
            molecule = sanitized(None)
        else:
            molecule = Chem.MolFromSmiles(text, full) if _NEEDS_FULL_PARSE.search(text) else None
            molecule = molecule or sanitized(Chem.MolFromSmiles(text, bare))
        if not molecule.GetNumAtoms():
            raise ValueError("it has no atoms")
        return molecule

    return parse


def serve() -> None:
    """Answers each job on standard input, until that is closed. Whatever a library prints stays out of the answers."""
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            pickle.dump(fingerprints(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()
