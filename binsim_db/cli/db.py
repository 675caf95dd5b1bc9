"""`binsim db`: the schema, and the local server."""

from dataclasses import asdict
from typing import Annotated

import typer
from psycopg.conninfo import make_conninfo

from binsim_db import connect
from binsim_db.cli.options import DatabaseOption, Output, OutputOption
from binsim_db.cli.output import print_rows, remark
from binsim_db.postgres.local import LocalServer
from binsim_db.postgres.urls import URL_VARIABLE, configured_url, parse_url

db_app = typer.Typer(help="The schema, and the local server.", no_args_is_help=True)


@db_app.command()
def upgrade(database: DatabaseOption = None) -> None:
    """Install the schema, or bring it up to this version of binsim."""
    with connect(database) as db:
        remark(f"The binsim schema is up to date, at revision {db.upgrade().schema_revision}.")


@db_app.command()
def status(database: DatabaseOption = None, output: OutputOption = Output.table) -> None:
    """Show the server's version and the schema's revision. Changes nothing and starts nothing."""
    if configured_url(database) is None and not LocalServer().answers():
        print_rows(["state"], [["server stopped"]], output)
        remark("`binsim db start`, or any command that needs it, starts the local server.")
        return
    with connect(database) as db:
        row = asdict(db.status())
    print_rows(list(row), [list(row.values())], output)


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
