"""Adds up each receiver's float messages, in the kernel language. Python never runs these functions.

In a braided plan, receivers come in groups of `STRANDS`, those with most messages first. A group's rows alternate
between its receivers for as long as all have some. What is left of each follows, receiver by receiver.
"""

from pregel.native.language import Halves, Reals, Words, frame, halves, prefetch, reals, words

# Slots of the frame. All but COUNT hold the byte address of an array.
COUNT = 0
OFFSETS = 1
ROWS = 2
BODY = 3
SUMS = 4
RECEIVERS = 5  # in the order of a braided plan
LENGTHS = 6  # of their messages
PLACES = 7  # where a braided plan looks for each row
ORIGIN = 8  # what is copied to ROWS or BODY
FRAME_SIZE = 9

STRANDS = 8
LOOK_AHEAD = 48
"""A reader asks early for the message so many rows further on in its plan, which must leave room for that."""
FAR_AHEAD = 512
"""A braided plan is itself asked for this far ahead, since the processor, busy with the messages, falls behind."""


def add_by_receiver() -> None:
    offsets: Words = words(frame[OFFSETS])
    rows: Halves = halves(frame[ROWS])
    body: Reals = reals(frame[BODY])
    sums: Reals = reals(frame[SUMS])
    for receiver in range(frame[COUNT]):
        total = -0.0  # the one float that changes nothing that is added to it
        for k in range(offsets[receiver], offsets[receiver + 1]):
            prefetch(body[rows[k + LOOK_AHEAD]])
            total += body[rows[k]]
        sums[receiver] = total


def braid() -> None:
    """Write the rows of COUNT groups. OFFSETS says where those of each of their receivers begin in ORIGIN."""
    origin: Halves = halves(frame[ORIGIN])
    starts: Words = words(frame[OFFSETS])
    lengths: Halves = halves(frame[LENGTHS])
    places: Halves = halves(frame[PLACES])
    rows: Halves = halves(frame[ROWS])
    at = 0
    for group in range(frame[COUNT]):
        first = group * STRANDS
        shared = lengths[first + STRANDS - 1]
        for k in range(shared):
            for strand in range(STRANDS):
                rows[at + strand] = places[origin[starts[first + strand] + k]]
            at += STRANDS
        for member in range(first, first + STRANDS):
            for k in range(shared, lengths[member]):
                rows[at] = places[origin[starts[member] + k]]
                at += 1


def place_messages() -> None:
    origin: Words = words(frame[ORIGIN])
    places: Halves = halves(frame[PLACES])
    body: Words = words(frame[BODY])
    for row in range(frame[COUNT]):
        body[places[row]] = origin[row]


def add_braided() -> None:
    receivers: Halves = halves(frame[RECEIVERS])
    lengths: Halves = halves(frame[LENGTHS])
    rows: Halves = halves(frame[ROWS])
    body: Reals = reals(frame[BODY])
    sums: Reals = reals(frame[SUMS])
    at = 0
    for group in range(frame[COUNT]):
        first = group * STRANDS
        shared = lengths[first + STRANDS - 1]
        a, b, c, d, e, f, g, h = -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0
        for _ in range(shared):
            prefetch(rows[at + FAR_AHEAD])
            a, b, c, d = a + body[rows[at]], b + body[rows[at + 1]], c + body[rows[at + 2]], d + body[rows[at + 3]]
            e, f, g, h = e + body[rows[at + 4]], f + body[rows[at + 5]], g + body[rows[at + 6]], h + body[rows[at + 7]]
            at += STRANDS
        sums[receivers[first]], sums[receivers[first + 1]], sums[receivers[first + 2]] = a, b, c
        sums[receivers[first + 3]], sums[receivers[first + 4]], sums[receivers[first + 5]] = d, e, f
        sums[receivers[first + 6]], sums[receivers[first + 7]] = g, h
        member = first
        while lengths[member] > shared:
            total = sums[receivers[member]]
            for k in range(at, at + lengths[member] - shared):
                total += body[rows[k]]
            sums[receivers[member]] = total
            at, member = at + lengths[member] - shared, member + 1
