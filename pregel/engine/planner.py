"""Plans deliveries for compiled runs, pushing when few vertices have sent and pulling when many have."""

import numpy as np
from numpy.typing import NDArray

from pregel.compiler.encoding import pointer
from pregel.engine.batch import IN, NO_MAIL, OUT, Plan, Receivers
from pregel.native import library
from pregel.native import planning as slots
from pregel.native.adding import LOOK_AHEAD

_PULL_FROM = 8  # pulling reads every edge, but about this many times faster than pushing follows one
_EDGE_SLOTS = {OUT: slots.OUT_OFFSETS, IN: slots.IN_OFFSETS}


class Planner:
    """A plan stays valid until the next one is made, since its arrays are reused."""

    def __init__(self, owned: range, vertices: int, first_only: bool) -> None:
        """`first_only` says that no vertex looks past its first message, so a plan may leave out the others."""
        self._code = library.load("", ("count_pushed", "place_pushed", "check_pull", "pull", "pull_first"), slots)
        self._first_only = first_only
        self._frame = np.zeros(slots.FRAME_SIZE, np.int64)
        self._address = pointer(self._frame)
        self._graph_size = vertices
        self._vertices, self._offsets = np.empty(len(owned) + 1, np.uint32), np.empty(len(owned) + 1, np.int64)
        self._rows, self._counts = np.empty(0, np.uint32), np.empty(0, np.int64)
        self._frame[slots.FIRST] = owned.start
        self._frame[slots.VERTICES], self._frame[slots.OFFSETS] = pointer(self._vertices), pointer(self._offsets)
        self._pushing: Receivers | None = None

    def plan(self, routes: NDArray[np.int64], receivers: Receivers, vertices: range, dense: bool) -> Plan:
        """`dense` says that there are enough messages for pulling to pay."""
        if not len(routes) or not len(vertices):
            return NO_MAIL
        frame, call = self._frame, self._code.functions
        frame[slots.ROUTES], frame[slots.ROUTE_COUNT] = pointer(routes), len(routes)
        frame[slots.LOW], frame[slots.HIGH] = vertices.start, vertices.stop
        if dense and not call["check_pull"](self._address) and frame[slots.RECEIVERS]:
            row_of = np.zeros(self._graph_size, np.uint32)
            frame[slots.ROW_OF] = pointer(row_of)
            edges = receivers.edges[int(routes[0]) & OUT]
            frame[slots.OUT_OFFSETS], frame[slots.OUT_ENDS] = pointer(edges.offsets), pointer(edges.ends)
            self._pushing = None
            reachable = int(edges.offsets[vertices.stop] - edges.offsets[vertices.start])
            self._make_room(len(vertices) if self._first_only else reachable)
            call["pull_first" if self._first_only else "pull"](self._address)
        else:
            if self._pushing is not receivers:
                self._pushing, self._counts = receivers, np.zeros(len(receivers.owned), np.int64)
                frame[slots.COUNTS] = pointer(self._counts)
                for kind, edges in receivers.edges.items():
                    slot = _EDGE_SLOTS[kind]
                    frame[slot], frame[slot + 1] = pointer(edges.transposed.offsets), pointer(edges.transposed.ends)
            call["count_pushed"](self._address)
            self._vertices[: frame[slots.RECEIVERS]].sort()
            self._make_room(int(frame[slots.DELIVERIES]))
            call["place_pushed"](self._address)
        count = int(frame[slots.RECEIVERS])
        return Plan(self._vertices[:count], self._offsets[: count + 1], self._rows[: self._offsets[count]])

    def _make_room(self, deliveries: int) -> None:
        if deliveries + LOOK_AHEAD >= len(self._rows):
            self._rows = np.empty(deliveries + deliveries // 4 + LOOK_AHEAD + 1, np.uint32)
            self._frame[slots.ROWS] = pointer(self._rows)


def worth_pulling(deliveries: int, edges: int) -> bool:
    return deliveries * _PULL_FROM >= edges
