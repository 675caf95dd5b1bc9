"""The released commits, and a way to run their code."""

import inspect
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

RELEASED_COMMITS = ("7bd3fe2",)

CHECKOUT = Path(__file__).parents[2]

_CALL = """
import json, os, runpy, sys
import binsim_db
assert binsim_db.__file__.startswith(os.getcwd()), f"{binsim_db.__file__} is not the released code"
file, name, arguments = json.load(sys.stdin)
json.dump(runpy.run_path(file)[name](*arguments), sys.stdout)
"""


@dataclass(frozen=True)
class Release:
    folder: Path

    def call(self, function, *arguments):
        """Runs a function in a process where `binsim_db` is this release. Arguments and result travel as JSON."""
        result = subprocess.run(
            [sys.executable, "-c", _CALL],
            input=json.dumps([inspect.getfile(function), function.__name__, arguments], default=str),
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.folder)},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)


def unpack(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.fail(
            f"These tests need the released commit {commit}, which is not in this copy's git history.\n"
            "Run them in a full clone. In a shallow one, run `git fetch --unshallow` first.",
            pytrace=False,
        )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return Release(folder)
