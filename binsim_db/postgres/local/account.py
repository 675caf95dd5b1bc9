"""The account that the local server runs as. PostgreSQL refuses root."""

import os
import pwd
import stat
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from binsim_db.core.errors import ServerError
from binsim_db.core.messages import option
from binsim_db.postgres.local.places import is_root


def account() -> pwd.struct_passwd:
    with suppress(KeyError):
        if not is_root():
            return pwd.getpwuid(os.geteuid())
        with suppress(KeyError):
            return pwd.getpwnam("postgres")
        return pwd.getpwnam("nobody")
    raise ServerError(
        "The local server needs an account with a name in /etc/passwd (as root: postgres or nobody).\n"
        f"Add one, or give {option('database', 'URL')}."
    )


def make_private_folder(folder: Path) -> None:
    """A folder that only the account can enter. One that someone else made is refused."""
    owner = account()
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid not in (owner.pw_uid, os.geteuid()) or not stat.S_ISDIR(found.st_mode):
        raise ServerError(f"{folder} is a link, or another user's. Set BINSIM_HOME to a folder of your own.")
    if found.st_uid == os.geteuid():
        folder.chmod(0o700)
        if is_root():
            os.chown(folder, owner.pw_uid, owner.pw_gid)


def run(
    command: Sequence[str | Path],
    *,
    data: Path | None = None,
    log: IO[bytes] | None = None,
    inherit: Sequence[int] = (),
) -> subprocess.CompletedProcess[str]:
    """Run a program as the account, out of the reach of the terminal's Ctrl-C."""
    owner = account() if is_root() else None
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    return subprocess.run(
        command,
        env=environment | {"LC_ALL": "C"} | ({"PGDATA": str(data)} if data else {}),
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=log or subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        pass_fds=inherit,
        umask=0o077,
        start_new_session=True,
        user=owner.pw_uid if owner else None,
        group=owner.pw_gid if owner else None,
        extra_groups=[] if owner else None,
    )
