import pytest

from tests.servers import changed_url


@pytest.fixture
def role_url(database_url, role):
    """Each module has its own `role`."""
    return changed_url(database_url, user=role, password=role)
