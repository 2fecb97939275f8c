"""Ties go by id, which Python cannot do for a graph that has both 1 and "a"."""

from collections.abc import Iterator
from contextlib import contextmanager

import pregel


@contextmanager
def ids_must_be_comparable() -> Iterator[None]:
    try:
        yield
    except pregel.ProgramError as error:
        if "not supported between instances" not in str(error):
            raise
        raise pregel.InputError(
            "this algorithm breaks ties by id, and the graph has ids that cannot be compared with each other; "
            "give them one type, for example with networkx.convert_node_labels_to_integers"
        ) from error
