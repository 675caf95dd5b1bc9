"""The package works away from the checkout, migrations and SQL included."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.deployment  # needs pip, git, and a package index for the build backend

CHECKOUT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture
def project(tmp_path):
    copy = tmp_path / "project"
    for folder in ("binsim_db", "migrations"):
        shutil.copytree(CHECKOUT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / file, copy)
    return copy


def wheel(project):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", project / "dist", project], check=True)
    return next((project / "dist").glob("*.whl"))


def git_url(project):
    git = ["git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Test"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_from_an_install(project, source, tmp_path, empty_database_url):
    target = tmp_path / "installed"
    subprocess.run([*PIP, "install", "--no-deps", "--target", target, source(project)], check=True)
    shutil.rmtree(project)
    # Without `site`, the dependencies are found but an editable install of the checkout is not.
    path = os.pathsep.join([str(target), sysconfig.get_path("purelib")])
    result = subprocess.run(
        [sys.executable, "-S", target / "bin" / "binsim", "demo"],
        env=os.environ | {"PYTHONPATH": path, "BINSIM_DATABASE_URL": empty_database_url},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "0.333" in result.stdout
