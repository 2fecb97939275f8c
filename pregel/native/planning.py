"""Works out which vertex receives which message, in the kernel language. Python never runs these functions.

Pushing follows each sender's edges, and costs only as much as there are messages. Pulling reads every receiver's
edges once, in order, and wins when a good part of the graph has sent. Both give the same plan, except that
`pull_first` keeps only each receiver's first row.
"""

from pregel.native.language import Halves, Words, frame, halves, prefetch, words

# Slots of the frame. Most hold the byte address of an array.
ROUTES = 0
ROUTE_COUNT = 1
FIRST = 2  # the position of the worker's first vertex
LOW = 3  # the range of its vertices to plan for
HIGH = 4
OUT_OFFSETS = 5  # for each kind of broadcast, edges by sender when pushing and by receiver when pulling
OUT_ENDS = 6
IN_OFFSETS = 7
IN_ENDS = 8
COUNTS = 9  # a word for each of the worker's vertices, left at zero
ROW_OF = 10  # for each vertex of the graph, one more than its row; given as zeros
VERTICES = 11  # the plan
OFFSETS = 12
ROWS = 13
RECEIVERS = 14
DELIVERIES = 15
FRAME_SIZE = 16

OUT = 0xFFFFFFFF
IN = 0xFFFFFFFE


def visit(vertex: int, row: int, placing: int) -> None:
    counts: Words = words(frame[COUNTS])
    count = counts[vertex]
    counts[vertex] = count + 1
    if placing:
        rows: Halves = halves(frame[ROWS])
        rows[count] = row
    else:
        vertices: Halves = halves(frame[VERTICES])
        vertices[frame[RECEIVERS]] = vertex
        frame[RECEIVERS] += count == 0


def push(placing: int) -> None:
    routes: Words = words(frame[ROUTES])
    first, low, high, deliveries = frame[FIRST], frame[LOW], frame[HIGH], 0
    for row in range(frame[ROUTE_COUNT]):
        sender, target = routes[row] >> 32, routes[row] & OUT
        if target < IN:
            visit(target - first, row, placing)
            deliveries += 1
        else:
            offsets: Words = words(frame[OUT_OFFSETS if target == OUT else IN_OFFSETS])
            ends: Halves = halves(frame[OUT_ENDS if target == OUT else IN_ENDS])
            for edge in range(offsets[sender], offsets[sender + 1]):
                if ends[edge] >= low and ends[edge] < high:
                    visit(ends[edge], row, placing)
                    deliveries += 1
    frame[DELIVERIES] = deliveries


def count_pushed() -> None:
    """Count each vertex's messages, and list the receivers in no order."""
    frame[RECEIVERS] = 0
    push(0)


def place_pushed() -> None:
    """Once the receivers are sorted, give each its rows."""
    counts: Words = words(frame[COUNTS])
    vertices: Halves = halves(frame[VERTICES])
    offsets: Words = words(frame[OFFSETS])
    offsets[0] = 0
    for number in range(frame[RECEIVERS]):
        offsets[number + 1] = offsets[number] + counts[vertices[number]]
        counts[vertices[number]] = offsets[number]
    push(1)
    for number in range(frame[RECEIVERS]):
        counts[vertices[number]] = 0


def check_pull() -> None:
    """Sets RECEIVERS to 0 unless all rows are broadcasts of one kind by different senders."""
    routes: Words = words(frame[ROUTES])
    fits = routes[0] & OUT >= IN
    for row in range(1, frame[ROUTE_COUNT]):
        fits &= (routes[row] & OUT == routes[0] & OUT) & (routes[row] != routes[row - 1])
    frame[RECEIVERS] = fits


def pull() -> None:
    gather(0)


def pull_first() -> None:
    gather(1)


def gather(first_only: int) -> None:
    routes: Words = words(frame[ROUTES])
    edge_offsets: Words = words(frame[OUT_OFFSETS])
    ends: Halves = halves(frame[OUT_ENDS])
    row_of: Halves = halves(frame[ROW_OF])
    vertices: Halves = halves(frame[VERTICES])
    offsets: Words = words(frame[OFFSETS])
    rows: Halves = halves(frame[ROWS])
    for row in range(frame[ROUTE_COUNT]):
        row_of[routes[row] >> 32] = row + 1
    receivers, deliveries, last, last_edge = 0, 0, frame[HIGH], edge_offsets[frame[HIGH]] - 1
    for vertex in range(frame[LOW], frame[HIGH]):
        vertices[receivers], offsets[receivers] = vertex, deliveries
        if first_only and last_edge >= 0:  # leaping from list to list defeats the processor's own prefetching
            prefetch(ends[edge_offsets[min(vertex + 32, last)]])
            prefetch(row_of[ends[min(edge_offsets[min(vertex + 16, last)], last_edge)]])
        for edge in range(edge_offsets[vertex], edge_offsets[vertex + 1]):
            row = row_of[ends[edge]]
            rows[deliveries] = row - 1
            deliveries += row != 0
            if first_only and row:
                break
        receivers += deliveries > offsets[receivers]
    offsets[receivers] = deliveries
    frame[RECEIVERS], frame[DELIVERIES] = receivers, deliveries
