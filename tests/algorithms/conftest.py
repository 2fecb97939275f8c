import pytest

import pregel


@pytest.fixture(scope="package")
def clusters():
    """This process, and three workers."""
    with pregel.Cluster(0) as here, pregel.Cluster(3) as spread:
        yield here, spread
