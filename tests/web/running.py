"""A real `binsim serve`, in a process of its own."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx


@dataclass
class Running:
    url: str  # It has no slash at its end.
    token: str
    read_token: str
    database_url: str
    process: subprocess.Popen
    api: httpx.Client  # It sends the token, and its addresses start after /api.
    log: Path
    announced: str

    @property
    def link(self):
        return f"{self.url}/?token={self.token}"


@contextmanager
def running(database_url, *arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_TOKEN")}
    environment |= {"BINSIM_DATABASE_URL": database_url, **variables}
    command = [sys.executable, "-m", "binsim_db", "serve", "--port", "0", "--share", *map(str, arguments)]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            lines = [process.stdout.readline() for _ in range(2)]
            assert all(lines), Path(log.name).read_text()
            url = re.search(r"http://[^/]+", lines[0])[0]
            token, read_token = (
                variables.get(name) or line.strip().partition("token=")[2]
                for name, line in zip(("BINSIM_TOKEN", "BINSIM_READ_TOKEN"), lines, strict=True)
            )
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=f"{url}/api", headers=headers, timeout=60, trust_env=False) as api:
                yield Running(url, token, read_token, database_url, process, api, Path(log.name), "".join(lines))
        finally:
            process.terminate()
            try:
                process.wait(20)
            finally:
                process.kill()
