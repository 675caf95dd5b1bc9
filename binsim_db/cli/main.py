"""The `binsim` program: its commands, and the one place where errors become messages."""

import atexit
import functools
import gc
import io
import logging
import os
import re
import sys
from collections.abc import Callable
from typing import Annotated, Any
lazy from importlib.metadata import version

import typer

from binsim_db.cli import analysis, contents, db, demo, evaluate, follow, ingest, recommend, search, serve
from binsim_db.cli.help_text import Command, Group
from binsim_db.cli.output import Remarks, remark
from binsim_db.core.errors import BinsimError

COMMANDS: dict[str, dict[str, Any]] = {
    "Start": {"demo": demo.demo, "ingest": ingest.ingest, "follow": follow.follow, "serve": serve.serve},
    "Ask": {"search": search.search, "compare": search.compare, "related": search.related},
    "Recommend": {"recommend": recommend.recommend, "suggest": recommend.suggest},
    "Find what works": {"evaluate": evaluate.evaluate},
    "Whole collections": {
        command.__name__: command
        for command in (
            analysis.neighbors,
            analysis.pairs,
            analysis.matrix,
            analysis.cluster,
            analysis.pick,
            analysis.plot,
        )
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
        "rename": contents.rename,
        "export": ingest.export,
        "delete": contents.delete,
        "drop": contents.drop,
        "unfollow": follow.unfollow,
        "optimize": contents.optimize,
    },
}

# Python's threads, Arrow's threads and the loader of libraries report a lack of memory in words of their own.
_OUT_OF_MEMORY = re.compile("can't start new thread|Failed to launch worker thread|failed to map segment")

app = typer.Typer(
    cls=Group,
    help="Exact similarity search over yes/no attributes, in PostgreSQL. Start with `binsim demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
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
    if database is not None:
        own = {"database": database}
        context.default_map = {name: own for group in COMMANDS.values() for name in group}
        context.default_map["db"] = dict.fromkeys(("upgrade", "status", "url"), own)


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            command(**arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # The reader has all that it wanted.
            _discard_output()
        except KeyboardInterrupt:
            remark("Interrupted. Whatever was not finished has been undone.")
            raise typer.Exit(130) from None
        except Exception as error:
            if (message := _explanation(error)) is None:
                raise
            try:
                sys.stdout.flush()
            except OSError:  # The output itself is what failed, as on a full disk.
                _discard_output()
            print("Error: ", end="", file=sys.stderr)
            remark(message)
            raise typer.Exit(1) from None

    return run


def _explanation(error: BaseException) -> str | None:
    """The message for an error that the user can mend. Any other error is our bug, and keeps its traceback."""
    if isinstance(error, BinsimError):
        return error.message
    # llvmlite wraps the error of the loader in a misleading one, so look at the error behind this one too.
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(f"{error} {error.__context__}"):
        return (
            "This machine has too little memory for that, or allows too few threads. "
            "Whatever was not finished has been undone.\n"
            "Free some memory, raise this process's limits, or work on fewer objects at a time."
        )
    if isinstance(error, OSError):
        return str(error)
    return None


def _discard_output() -> None:
    """Python flushes the output once more at exit, and would report the same failure with a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


for panel, commands in COMMANDS.items():
    for name, command in commands.items():
        app.command(name, cls=Command, rich_help_panel=panel)(_guarded(command))
for entry in db.db_app.registered_commands:
    entry.cls, entry.callback = Command, entry.callback and _guarded(entry.callback)
app.add_typer(db.db_app, name="db", cls=Group, rich_help_panel="Look after")


def main() -> None:
    # Importing NumPy, Arrow and Numba makes many objects and no garbage, so collect seldom, and skip them at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # No command uses those threads, and they start by spinning.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A character that the encoding lacks is shown escaped.
    logger = logging.getLogger("binsim_db")
    logger.setLevel(logging.INFO)
    logger.addHandler(Remarks())
    # Describing every command to typer takes longer than a search.
    wanted = [entry for entry in app.registered_commands if [entry.name] == sys.argv[1:2]]
    if wanted:
        app.registered_commands, app.registered_groups = wanted, []
    app(prog_name="binsim")
