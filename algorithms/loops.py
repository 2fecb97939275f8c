"""Inner loops of partition programs: plain Python for a small job, and the same code through Numba for a large one."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

import pregel


def can_run_by_partition(options: Mapping[str, Any]) -> bool:
    """Whether these keywords of `pregel.run` suit a partition program. Other engines, GPUs and traces need vertices."""
    return (options.get("engine", "bsp"), options.get("device", "cpu"), options.get("trace")) == ("bsp", "cpu", None)


def run_loop(partition: pregel.Partition, loop: Callable[..., None], *arguments: Any) -> None:
    """Call a function of numbers and flat arrays, which leaves its answer in one of the arrays."""
    if partition.compiled:
        _compile(loop)(*arguments)
    else:  # a memoryview's items are Python's own numbers, which are several times faster than NumPy's
        loop(*(given.data if isinstance(given, np.ndarray) else given for given in arguments))


@cache
def _compile(loop: Callable[..., None]) -> Any:
    import numba

    try:
        return numba.njit(cache=True)(loop)  # cached beside the source, or else in the user's cache folder
    except RuntimeError:  # neither can be written
        return numba.njit(loop)
