import pytest

from pregel.mapreduce import Pipeline


@pytest.fixture(scope="module")
def pipelines():
    """Pipelines by worker count, started once."""
    with Pipeline(0) as none, Pipeline(2) as two, Pipeline(3, memory="64K") as three:
        yield {0: none, 2: two, 3: three}


@pytest.fixture
def pipeline(pipelines):
    return pipelines[2]


@pytest.fixture
def text(tmp_path):
    """Writes a file and returns its path."""

    def write(content, name="input.txt"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write
