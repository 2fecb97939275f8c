"""Which of a program's state becomes the columns of its result."""

from typing import Any


def report(*, nested: bool = False, **columns: str) -> dict[str, Any]:
    """Keywords for `pregel.run` that bring back only these attributes, under new names: `report(rank="value")`.

    They also keep the graph's own vertex attributes out of the state, whatever those are called.
    """
    return {
        "initial": {},
        "outputs": list(columns.values()),
        "finish": lambda result: result.select(nested=nested, **columns),
    }
