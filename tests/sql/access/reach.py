"""Everything that a role can get out of our schema, found from the catalog so that nothing new is left out."""

import itertools

import psycopg

RELATIONS = """SELECT oid::regclass::text FROM pg_class
    WHERE relnamespace = 'binsim'::regnamespace AND relkind IN ('r', 'v')"""
FUNCTIONS = """SELECT proname, ARRAY(SELECT unnest(proargtypes)::regtype::text),
        coalesce(proargnames, '{}'), pronargs - pronargdefaults
    FROM pg_proc WHERE pronamespace = 'binsim'::regnamespace AND prokind = 'f' AND prorettype <> 'trigger'::regtype"""


def all_text_within_reach(conn, owner, collection, key):
    """Reads every relation, and calls every function with arguments that aim at a collection and a key in it.

    It gives all results and error messages as one text, less the name and key that it sent. Writes are rolled back.
    """
    ((number, row),) = owner.execute("SELECT id, c::text FROM binsim._collection c WHERE name = %s", [collection])
    base, top = f"binsim._base({number})", f"binsim._top({number})"
    by_name = {"collection": [f"'{collection}'"], "first_bucket": [base], "last_bucket": [top], "width": ["1000"]}
    by_type = {
        "text": [f"'{key}'", "'secret'"],
        "anyelement": [f"'{key}'::varchar"],
        "text[]": [f"'{{{key}}}'", "NULL"],
        "integer": [str(number), "0"],
        "bigint": [base, top],
        "bit varying": ["repeat('1', 1000)::varbit"],
        "boolean": ["true", "false"],
        "binsim._collection": [psycopg.sql.quote(row), f"(SELECT c FROM binsim._collection c WHERE id = {number})"],
    }
    statements = [f"SELECT r::text FROM {relation} r" for (relation,) in owner.execute(RELATIONS)]
    for name, types, names, needed in owner.execute(FUNCTIONS):
        choices = [
            [value if kind == "anyelement" else f"({value})::{kind}" for value in values]
            for kind, parameter in zip(types[: max(needed, 2)], [*names, *[None] * len(types)], strict=False)
            for values in [by_name.get(parameter) or by_type.get(kind, ["NULL"])]
        ]
        for arguments in itertools.islice(itertools.product(*choices), 16):
            statements.append(f"SELECT binsim.{name}({', '.join(arguments)})::text")
    texts = []
    for statement in statements:
        try:
            with conn.transaction(force_rollback=True):
                # Starting parallel workers for so many statements would take minutes.
                conn.execute("SET LOCAL max_parallel_workers_per_gather = 0")
                texts.append(str(conn.execute(statement).fetchall()))
        except psycopg.Error as error:
            texts.append(str(error))
    return "\n".join(texts).replace(key, "")
