import os
import sys
import warnings
from importlib.util import find_spec

import pytest

import pregel


@pytest.fixture(scope="module")
def numba_cuda():
    if find_spec("numba_cuda") is None:
        pytest.skip("numba-cuda is not installed: pip install '.[cuda]'")


@pytest.fixture(scope="module")
def simulator(numba_cuda):
    """Kernels run in Numba's simulator, here and in workers. With NUMBA_ENABLE_CUDASIM=0 they run on a real card."""
    from numba.core import config

    interval = sys.getswitchinterval()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMBA_ENABLE_CUDASIM", os.environ.get("NUMBA_ENABLE_CUDASIM", "1"))
        config.reload_config()
        sys.setswitchinterval(1e-5)  # the simulator polls its threads, so each barrier costs several of these
        yield
    sys.setswitchinterval(interval)


@pytest.fixture
def on_gpu(simulator):
    """Calls `pregel.run`, or an algorithm, with device cuda."""

    def run(*arguments, function=pregel.run, **options):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "NUMBA_ENABLE_CUDASIM")
            result = function(*arguments, device="cuda", **{"workers": 0, **options})
        assert (result.stats["device"], result.mode) == ("cuda", "compiled")
        return result

    return run
