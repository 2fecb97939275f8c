"""Adds up each receiver's float messages, in the kernel language. Python never runs these functions."""

from pregel.native.language import Halves, Reals, Words, frame, halves, reals, words

# Slots of the frame. All but COUNT hold the byte address of an array.
COUNT = 0  # of receivers, or of tiles
OFFSETS = 1  # where the rows of each begin
ROWS = 2
BODY = 3
SUMS = 4
CORNERS = 5  # for each tile, its first row and its first receiver
FRAME_SIZE = 6


def add_by_receiver() -> None:
    offsets: Words = words(frame[OFFSETS])
    rows: Halves = halves(frame[ROWS])
    body: Reals = reals(frame[BODY])
    sums: Reals = reals(frame[SUMS])
    for receiver in range(frame[COUNT]):
        total = -0.0
        for k in range(offsets[receiver], offsets[receiver + 1]):
            total += body[rows[k]]
        sums[receiver] = total


def add_by_tile() -> None:
    """An entry has a row in its upper half and a receiver in its lower, both counted from the tile's corner."""
    offsets: Words = words(frame[OFFSETS])
    corners: Words = words(frame[CORNERS])
    entries: Halves = halves(frame[ROWS])
    for tile in range(frame[COUNT]):
        body: Reals = reals(frame[BODY] + 8 * corners[2 * tile])
        sums: Reals = reals(frame[SUMS] + 8 * corners[2 * tile + 1])
        for k in range(offsets[tile], offsets[tile + 1]):
            entry = entries[k]
            sums[entry & 0xFFFF] += body[entry >> 16]
