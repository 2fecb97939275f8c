import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep kernels and downloads out of the developer's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def corpus():
    """The folder of public data sets."""
    if not os.environ.get("PREGEL_CORPUS"):
        pytest.skip("set PREGEL_CORPUS to the folder of public data sets")
    return Path(os.environ["PREGEL_CORPUS"])
