"""The `binsim` program: its commands, and the one place where errors become messages."""

import atexit
import functools
import gc
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from binsim_db.cli import analysis, contents, db, demo, ingest, search
from binsim_db.cli.output import remark
from binsim_db.core.errors import BinsimError

COMMANDS: dict[str, dict[str, Any]] = {
    "Start": {"demo": demo.demo, "ingest": ingest.ingest},
    "Ask": {"search": search.search, "compare": search.compare, "related": search.related},
    "Whole collections": {
        command.__name__: command
        for command in (analysis.neighbors, analysis.pairs, analysis.matrix, analysis.cluster, analysis.plot)
    },
    "Look around": {
        "list": contents.list_collections,
        "info": contents.info,
        "attributes": contents.attributes,
        "show": contents.show,
        "measures": contents.measures,
    },
    "Look after": {
        "alter": contents.alter,
        "export": ingest.export,
        "delete": contents.delete,
        "drop": contents.drop,
        "optimize": contents.optimize,
    },
}

app = typer.Typer(
    help="Exact similarity search over yes/no attributes, in PostgreSQL. Start with `binsim demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("binsim_db"))
        raise typer.Exit


@app.callback()
def _program(
    context: typer.Context,
    database: Annotated[str | None, typer.Option(metavar="URL", hidden=True)] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    # --database is accepted before the command's name as well as after it.
    if database:
        own = {"database": database}
        context.default_map = {name: own for group in COMMANDS.values() for name in group}
        context.default_map["db"] = dict.fromkeys(("upgrade", "status", "url"), own)


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            command(**arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # the reader has what it wanted
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (BinsimError, OSError) as error:
            print("Error: ", end="", file=sys.stderr)
            remark(error.message if isinstance(error, BinsimError) else str(error))
            raise typer.Exit(1) from None
        except KeyboardInterrupt:
            remark("Interrupted. Whatever was not finished has been undone.")
            raise typer.Exit(130) from None

    return run


for panel, commands in COMMANDS.items():
    for name, command in commands.items():
        app.command(name, rich_help_panel=panel)(_guarded(command))
for entry in db.db_app.registered_commands:
    entry.callback = entry.callback and _guarded(entry.callback)
app.add_typer(db.db_app, name="db", rich_help_panel="Look after")


def main() -> None:
    gc.set_threshold(200_000)  # importing NumPy, Arrow and Numba makes many objects and no garbage
    atexit.register(gc.freeze)  # so the last collection, at exit, can skip them
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # no command uses them, and they start by spinning
    # Describing every command to typer takes longer than a search.
    wanted = [entry for entry in app.registered_commands if [entry.name] == sys.argv[1:2]]
    if wanted:
        app.registered_commands, app.registered_groups = wanted, []
    app(prog_name="binsim")
