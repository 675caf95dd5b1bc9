"""Ontologies in the OBO format, such as the Human Phenotype Ontology's hp.obo."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import obonet

from binsim_db.core.concepts import Hierarchy, Term
from binsim_db.core.errors import InputError
from binsim_db.core.limits import MAX_NAME_BYTES
from binsim_db.core.words import fold
from binsim_db.formats.files import File

# Most lines have other tags, and the parser is quicker without them.
_UNWANTED = re.compile(r"$|(?!(id|name|is_a|alt_id|is_obsolete|replaced_by|synonym):)[\w-]+:")
# An abbreviation is left out, because it may mean something else to its user.
_EXACT_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*)"\s+EXACT\b(?!\s+(?i:abbreviation|acronym|OMO:0003000))')
_ESCAPES = {"n": " ", "t": " ", "W": " "}


def read_terms(file: File) -> Hierarchy:
    """Each term's `is_a` parents, its name as its title, and as aliases its other ids and spellings."""
    with file.open_text(None) as chunks:
        text = "".join(chunk.text for chunk in chunks)
    # The format ends a stanza only where the next starts. The parser goes by blank lines, and wants a header.
    lines = (line for line in map(str.strip, text.split("\n")) if not _UNWANTED.match(line))
    stanzas = "\n".join("\n" + line if line.startswith("[") else line for line in lines)
    try:
        graph = obonet.read_obo(io.StringIO(f"ontology: any\n{stanzas}"), ignore_obsolete=False)
    except (ValueError, KeyError) as error:
        cause = "a term has no id" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise InputError(f"{file.name} cannot be read as OBO: {cause}.") from error
    stated: dict[str, dict[str, Any]] = dict(graph.nodes(data=True))
    successors = _successors(stated)
    aliases = defaultdict(list)
    for alias, term in successors.items():
        aliases[term].append(alias)
    for spelling, term in _other_spellings(stated, successors):
        aliases[term].append(spelling)
    return {
        name: Term(tuple(facts.get("is_a", ())), _unescaped(facts.get("name", "")) or None, tuple(aliases[name]))
        for name, facts in stated.items()
        if name not in successors
    }


def _other_spellings(
    stated: Mapping[str, Mapping[str, Any]], successors: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Exact synonyms, and ids as OWL spells them, each with its term. None is an id or a title, or fits two terms."""
    current = {name: facts for name, facts in stated.items() if name not in successors}
    taken = {*map(fold, (*stated, *successors)), *(fold(_unescaped(each.get("name", ""))) for each in current.values())}
    claims: dict[str, dict[str, str]] = defaultdict(dict)
    for name, facts in current.items():
        if facts.get("is_obsolete") != "true":
            synonyms = (_unescaped(found[1]) for found in map(_EXACT_SYNONYM.match, facts.get("synonym", ())) if found)
            for spelling in (name.replace(":", "_"), *synonyms):
                claims[fold(spelling)].setdefault(name, spelling)
    for folded, spellings in claims.items():
        (name, spelling), *rivals = spellings.items()
        if not rivals and folded not in taken and 0 < len(spelling.encode()) <= MAX_NAME_BYTES:
            yield spelling, name


def _successors(stated: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """The current term that each other id stands for. An id that leads to several, or to none, stays a term."""
    heirs: dict[str, set[str]] = defaultdict(set)
    for name, facts in stated.items():
        for alias in facts.get("alt_id", ()):
            if not stated.get(alias) or stated[alias].get("is_obsolete") == "true":
                heirs[alias].add(name)
    for name, facts in stated.items():
        if facts.get("is_obsolete") == "true" and len(replacements := facts.get("replaced_by", ())) == 1:
            heirs[name] = set(replacements)
    sole = {name: min(terms) for name, terms in heirs.items() if len(terms) == 1}
    successors = {}
    for name, term in sole.items():
        passed = {name}
        while term in sole and term not in passed:  # A replacement may have been replaced in turn.
            passed.add(term)
            term = sole[term]
        if term not in passed and term in stated:
            successors[name] = term
    return successors


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text).strip()
