"""Machine code from the kernel language, a small subset of Python. `language` defines it."""

from pregel.native import arithmetic, lookup, runtime

SUPPORT = (runtime, lookup, arithmetic)
"""What generated kernels may call."""
