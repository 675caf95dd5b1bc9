"""Lets a query's nearest objects vote on a metadata field, or on an attribute."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from binsim_db.client import searching
from binsim_db.client.explanation import thin_evidence
from binsim_db.core.measures import TIE_SCALE
from binsim_db.core.messages import Message
from binsim_db.core.results import Match, QueryVote, Rows, Vote, field_reader, tally, values_of
from binsim_db.core.search_options import SearchOptions
from binsim_db.core.words import fold
from binsim_db.postgres.session import Session
from binsim_db.store import contents
lazy from binsim_db.client.many import ManyQueries


def vote(session: Session, name: str, field: str, options: SearchOptions) -> Rows[Vote]:
    found = searching.nearest(session, name, replace(options, with_ties=True))
    voters = _voters(found, options)
    votes = tally(voters, _ballot_reader(session, name, field, voters))
    if options.most_matches and len(voters) > options.most_matches and not options.with_ties:
        votes.remarks = [
            Message(f"The vote is over {len(voters):,} objects: it includes all that tie with the last match.")
        ]
    return votes


def vote_many(many: ManyQueries, field: str, options: SearchOptions) -> Rows[QueryVote]:
    # One more is asked for, in case the query itself is among its matches.
    k = options.most_matches
    answers = many.answers(replace(options, k=k and k + (k > 0), with_ties=True))
    elections = [
        (query, _voters([match for match in matches if not (is_stored and match.key == query)], options))
        for (query, matches), is_stored in zip(answers, many.are_stored(), strict=True)
    ]
    everyone = [match for _, voters in elections for match in voters]
    ballot_of = _ballot_reader(many.session, many.name, field, everyone)
    rows = (QueryVote(*values_of(row, query)) for query, voters in elections for row in tally(voters, ballot_of))
    votes = Rows(QueryVote, rows)
    votes.remarks = thin_evidence(everyone)
    return votes


def _voters(matches: list[Match], options: SearchOptions) -> list[Match]:
    """The first k, and those that only their keys put behind the k-th, since keys must not decide a vote."""

    def standing(match: Match) -> tuple[int, int]:
        return round(match.distance * TIE_SCALE), 0 if options.with_ties else match.unknown

    k = options.most_matches
    if k is None or len(matches) <= k:
        return matches
    return [match for match in matches if standing(match) <= standing(matches[k - 1])]


def _ballot_reader(session: Session, name: str, field: str, voters: list[Match]) -> Callable[[Match], Any]:
    """A function that gives a voter's value of the field, or else its state of the attribute of that name."""
    fields = contents.fields(session.query, name)
    if fold(field) not in map(fold, fields):
        states = contents.states(session.query, name, field, list({match.key for match in voters}))
        if states is not None:
            return lambda match: states.get(match.key)
    read = field_reader(field, fields, "object")
    return lambda match: read(match.metadata)
