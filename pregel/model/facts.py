"""What the compiler is told about a run, besides the class."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pregel.graphs.ids import IdKind


@dataclass
class Facts:
    id_kind: IdKind
    weighted: bool
    params: Mapping[str, Any]
    ids_are_ordered: bool = True
    """Whether Python can compare any two ids with `<`."""
    attributes: dict[str, list[Any]] = field(default_factory=dict)
    """Samples of the vertices' starting values, by attribute."""
    learned: dict[str, list[Any]] = field(default_factory=dict)
    """Values that parameters and aggregators took in earlier attempts, and that their types had no room for."""
