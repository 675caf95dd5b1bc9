"""Starting a service takes a second or two, so the tests share one, and each finds its database empty."""

import pytest

import binsim_db
from tests.servers import scratch_database
from tests.web.running import running


@pytest.fixture(scope="session")
def shared_service(server_url, template_database):
    with scratch_database(server_url, template=template_database) as url, running(url) as started:
        yield started


@pytest.fixture
def service(shared_service):
    yield shared_service
    with binsim_db.connect(shared_service.database_url) as db:
        for collection in db.collections():
            db.drop(collection.name)
    shared_service.api.delete("/collections/none")  # Any write makes it forget what it has read.
    assert "Traceback" not in (log := shared_service.log.read_text()) and "failed" not in log, log  # noqa: PT018


@pytest.fixture
def database_url(service):
    """So `db`, `sql`, `cli` and `patients` reach the service's database."""
    return service.database_url


@pytest.fixture
def api(service):
    return service.api
