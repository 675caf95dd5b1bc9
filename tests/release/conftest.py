from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.release import usage
from tests.release.releases import RELEASED_COMMITS, unpack
from tests.servers import changed_url, scratch_database, scratch_role


@dataclass(frozen=True)
class Stored:
    """What a release has stored. Tests work on copies, so it stays as the release left it."""

    server_url: str
    database: str
    roles: dict[str, str]
    exports: Path

    @contextmanager
    def copy(self):
        """The owner's address of a copy of the database."""
        with scratch_database(self.server_url, self.database, f"OWNER {self.roles['owner']}") as url:
            yield self.address(url, "owner")

    def address(self, url, role):
        return changed_url(url, user=self.roles[role], password=self.roles[role])


@pytest.fixture(scope="session", params=RELEASED_COMMITS)
def release(request, tmp_path_factory):
    return unpack(request.param, tmp_path_factory.mktemp(f"release-{request.param}"))


@pytest.fixture(scope="session")
def stored(release, server_url, tmp_path_factory):
    with ExitStack() as stack:
        names = ("owner", "reader", "writer", "revoked", "stranger")
        roles = {name: stack.enter_context(scratch_role(server_url)) for name in names}
        url = stack.enter_context(scratch_database(server_url, options=f"OWNER {roles['owner']}"))
        stored = Stored(server_url, conninfo_to_dict(url)["dbname"], roles, tmp_path_factory.mktemp("exports"))
        inputs = tmp_path_factory.mktemp("inputs")
        release.call(usage.build, stored.address(url, "owner"), roles, inputs, stored.exports)
        yield stored
