"""`binsim db`: the schema, shards, and the local server."""

from dataclasses import asdict
from typing import Annotated

import typer
from psycopg.conninfo import make_conninfo

from binsim_db import connect
from binsim_db.cli.options import DatabaseOption, Output, OutputOption
from binsim_db.cli.output import print_rows, remark
from binsim_db.core.messages import counted
from binsim_db.postgres.local import LocalServer
from binsim_db.postgres.revision import Status
from binsim_db.postgres.urls import URL_VARIABLE, configured_url, parse_url

db_app = typer.Typer(help="The schema, shards, and the local server.", no_args_is_help=True)


@db_app.command()
def upgrade(database: DatabaseOption = None) -> None:
    """Install the schema, or bring it up to this version of binsim, also on every shard."""
    with connect(database) as db:
        found = db.upgrade()
    current = sum(each.schema_revision == found.schema_revision for each in found.shards)
    shards = f", here and on {counted(current, 'shard')}" if found.shards else ""
    remark(f"The binsim schema is up to date, at revision {found.schema_revision}{shards}.")
    _report_problems(found)


@db_app.command()
def status(database: DatabaseOption = None, output: OutputOption = Output.table) -> None:
    """Show the server's version and the schema's revision, also of each shard. Starts nothing."""
    if configured_url(database) is None and not LocalServer().answers():
        print_rows(["state"], [["server stopped"]], output)
        remark("`binsim db start`, or any command that needs it, starts the local server.")
        return
    with connect(database) as db:
        _print_status(db.status(), output)


def _print_status(found: Status, output: Output) -> None:
    own = {name: value for name, value in asdict(found).items() if name != "shards"}
    if not found.shards:
        print_rows(list(own), [list(own.values())], output)
        return
    rows = [["coordinator", found.database, found.server_version, found.schema_revision, found.state]]
    rows += [[f"shard {s.shard}", s.address, s.server_version, s.schema_revision, s.state] for s in found.shards]
    print_rows(["role", "database", "server_version", "schema_revision", "state"], rows, output)
    _report_problems(found)


def _report_problems(found: Status) -> None:
    for problem in dict.fromkeys(each.problem for each in found.shards if each.problem):
        remark(problem)
    if any(each.state != "current" for each in found.shards):
        raise typer.Exit(1)


@db_app.command()
def shard(
    urls: Annotated[
        list[str] | None,
        typer.Argument(metavar="URL...", help="Each shard, in order. A new one must be empty.", show_default=False),
    ] = None,
    timeout: Annotated[
        int | None, typer.Option(metavar="SECONDS", help="How long a shard may take over a question; 30 at first.")
    ] = None,
    database: DatabaseOption = None,
    output: OutputOption = Output.table,
) -> None:
    """Make the database a coordinator of these shards, and spread its collections over them."""
    with connect(database) as db:
        _print_status(db.shard(*urls or (), timeout=timeout), output)


@db_app.command()
def add_shards(
    urls: Annotated[list[str], typer.Argument(metavar="URL...", help="Empty databases.", show_default=False)],
    database: DatabaseOption = None,
    output: OutputOption = Output.table,
) -> None:
    """Spread the collections over these shards too. It is best to double their number."""
    with connect(database) as db:
        _print_status(db.add_shards(*urls), output)


@db_app.command()
def move_shard(
    number: Annotated[
        int, typer.Argument(metavar="NUMBER", help="As `binsim db status` shows it.", show_default=False)
    ],
    address: Annotated[
        str, typer.Argument(metavar="URL", help="An empty database, or that shard's new address.", show_default=False)
    ],
    database: DatabaseOption = None,
    output: OutputOption = Output.table,
) -> None:
    """Move a shard to another database."""
    with connect(database) as db:
        _print_status(db.move_shard(number, address), output)


@db_app.command()
def url(
    database: DatabaseOption = None,
    show_password: Annotated[bool, typer.Option("--show-password", help="Include the password.")] = False,
) -> None:
    """Print the database's address, as psql accepts it. Starts the local server if that is the one."""
    address = configured_url(database)
    if address is None:
        server = LocalServer()
        server.start()
        print(server.url)
        return
    parameters = parse_url(address)
    public = {name: value for name, value in parameters.items() if "password" not in name}
    if public != parameters and not show_password:
        address = make_conninfo(**public)
        remark("The password is left out; --show-password includes it.")
    print(address)


@db_app.command()
def start() -> None:
    """Start the local server, creating it if need be."""
    server = LocalServer()
    server.start()
    remark(f"The local server is running in {server.home}.")
    if configured_url(None):
        remark(f"Commands will not use it while {URL_VARIABLE} is set.")


@db_app.command()
def stop() -> None:
    """Stop the local server. Its data stays."""
    remark("The local server has stopped." if LocalServer().stop() else "The local server was not running.")
