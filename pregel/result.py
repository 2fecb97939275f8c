"""What a run returns."""

from __future__ import annotations

import html
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pregel import datasets
from pregel.errors import InputError
from pregel.graphs.ids import objects
from pregel.model.columns import filled, tidy

_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    ids: NDArray[Any]
    """The vertices, in sorted order."""
    names: Sequence[str]
    """The output columns."""
    stats: dict[str, Any]
    aggregated: Mapping[str, Any]
    """The aggregators' values after the last superstep."""
    _columns: Mapping[str, NDArray[Any]]
    _starts: Mapping[str, Any] = field(default_factory=dict)
    _nested: bool = False

    @property
    def supersteps(self) -> int:
        return int(self.stats["supersteps"])

    @property
    def mode(self) -> str:
        """What really ran: `"compiled"` or `"interpreted"`."""
        return str(self.stats["mode"])

    @property
    def halted(self) -> bool:
        """False if `max_supersteps` cut the run short."""
        return bool(self.stats["halted"])

    @cached_property
    def values(self) -> dict[Any, Any]:
        """The first output column, by id."""
        return self.column(self.names[0])

    def column(self, name: str) -> dict[Any, Any]:
        """Any output column or state attribute, by id."""
        return dict(zip(self.ids.tolist(), self.array(name).tolist(), strict=True))

    def array(self, name: str) -> NDArray[Any]:
        """A column in the order of `ids`."""
        if name in self._columns:
            return self._columns[name]
        if name in self._starts:
            return tidy(filled(self._starts[name], len(self.ids)))
        raise InputError(f"the result has no column {name!r}; it has {', '.join(self.names)}")

    def select(self, *, nested: bool = False, **columns: str | Sequence[Any] | NDArray[Any]) -> Result:
        """The same run with other output columns. Each is the name of a present one, or values in the order of `ids`.

        With `nested`, every vertex holds equally long lists in all columns, and tables get a row for each item.
        """
        arrays = {
            name: self.array(given)
            if isinstance(given, str)
            else given
            if isinstance(given, np.ndarray)
            else tidy(objects(given))
            for name, given in columns.items()
        }
        return replace(self, names=list(arrays), _columns=arrays, _starts={}, _nested=nested)

    def table(self) -> dict[str, NDArray[Any]]:
        """`id` and the output columns, sorted by id."""
        columns = {name: self._columns[name] for name in self.names}
        if not self._nested:
            return {"id": self.ids, **columns}
        ids = np.repeat(self.ids, [len(items) for items in columns[self.names[0]]])
        return {"id": ids} | {
            name: tidy(objects([item for items in column for item in items])) for name, column in columns.items()
        }

    def to_arrow(self) -> Any:
        return datasets.to_arrow(self.table())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Lets DuckDB and Polars read the result as it is."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> Any:
        import pandas as pd

        def series(column: NDArray[Any]) -> Any:
            kinds = set(map(type, column)) - {type(None)} if column.dtype == object else None
            if kinds == {int} and all(value is None or -(2**63) <= value < 2**63 for value in column):
                return pd.array(column, "Int64")  # a gap must not turn ids into floats
            return column.astype(float) if kinds == {float} else column

        return pd.DataFrame({name: series(column) for name, column in self.table().items()})

    def to_networkx(self, graph: Any) -> Any:
        """Set the output columns as attributes on the nodes of a NetworkX graph, and return it."""
        import networkx as nx

        for name in self.names:
            nx.set_node_attributes(graph, self.column(name), name)
        return graph

    def write(self, path: str | os.PathLike[str]) -> None:
        """Save the table as `.tsv`, `.csv`, `.parquet` or `.jsonl`, all at once or not at all."""
        datasets.write_table(self.table(), path)

    def _caption(self) -> str:
        ending = "" if self.halted else ", cut short"
        return f"{len(self.ids):,} vertices, {self.supersteps:,} supersteps, {self.mode}{ending}"

    def __repr__(self) -> str:
        return f"<pregel.Result: {', '.join(self.names)} of {self._caption()}>"

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[Any]) -> str:
            texts = (html.escape("" if cell is None else str(cell)[:200]) for cell in cells)
            return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>"

        table = self.table()
        rows = zip(*(column[:_ROWS_SHOWN].tolist() for column in table.values()), strict=True)
        more = row("td", ["…"] * len(table)) if len(table["id"]) > _ROWS_SHOWN else ""
        body = "".join(row("td", cells) for cells in rows) + more
        return f"<table><thead>{row('th', list(table))}</thead><tbody>{body}</tbody></table><p>{self._caption()}</p>"
