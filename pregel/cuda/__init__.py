"""The compiler's second target: the same classes and the same superstep loop, on an NVIDIA GPU.

`translate` needs neither a GPU nor numba-cuda. Only `device`, and the modules that import it, do.
"""

from pregel.cuda.checks import DeviceError, prepare
from pregel.cuda.runner import CompiledRunner
from pregel.cuda.translation import translate

__all__ = ["CompiledRunner", "DeviceError", "prepare", "translate"]
