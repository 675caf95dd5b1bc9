import pytest

import binsim_db
from tests.postgres.workload import answers, write_fingerprints
from tests.servers import scratch_database


@pytest.fixture(scope="session")
def fingerprints(tmp_path_factory):
    return write_fingerprints(tmp_path_factory.mktemp("workload") / "molecules.fps")


@pytest.fixture(scope="session")
def expected_answers(server_url, template_database, fingerprints):
    with scratch_database(server_url, template=template_database) as url, binsim_db.connect(url) as db:
        db.ingest("molecules", fingerprints)
        found = answers(db)
    assert all(len(matches) == 5 for matches in found)
    return found
