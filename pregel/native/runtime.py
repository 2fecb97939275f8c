"""What kernels call: memory, lists, hash tables, exact sums, random numbers and Python's arithmetic.

Written in the kernel language; Python never runs these functions. `@rare` ones are not inlined.

A list is a header (COUNT, CAPACITY, DATA) and rows of `width` words. DATA is relative to the header, so a list
can be read where it arrives. A set or dict is a list of entries in insertion order, key first, with three more header
words. A removed entry stays in place with GONE as its key.

A dense table, whose keys are vertices, needs no hashing. Its index has a cell for every vertex: all zeros, or one more
than the number of its entry and then its value. Its entries only keep the keys in order.
"""

from pregel.native.language import (
    Halves,
    Trip,
    Words,
    address_of,
    bits,
    frame,
    leading_zeros,
    libm,
    mem,
    multiply_overflows,
    pick,
    rare,
    unsigned_shift,
)

# The start of the frame. An arena is two slots: its next free address, and its end.
HEAP = 0  # for containers that the state may keep
SCRATCH = 2  # for all others. Each vertex starts it afresh, so it stays in the cache
SCRATCH_START = 4
VERTICES = 5
RANDOM = 6
DENSE_TABLES = 4
DENSE_POOL = 7  # the address of two arrays for each of the DENSE_TABLES: its cells and its entries
DENSE_WORDS = 8  # in each of those
DENSE_USED = 9
DENSE_OWNERS = 10
KEY = DENSE_OWNERS + DENSE_TABLES  # room for the key that is being looked up
MAX_KEY_WORDS = 16
FRAME_START = KEY + MAX_KEY_WORDS

COUNT = 0
CAPACITY = 1  # while garbage is collected: minus the address of the copy
DATA = 2
REMOVED = 3
INDEX = 4  # 0 until a lookup needs it
MASK = 5  # of the hash index; in a dense table, minus the width
LIST_HEADER = 3
TABLE_HEADER = 6
GONE = -(2**63)
SCAN_UP_TO = 8

OUT_OF_MEMORY = 1
SUM_WORDS = 4096  # two for each exponent of a float


def allocate(arena: int, size: int) -> int:
    address = frame[arena]
    if size > frame[arena + 1] - address:
        raise Trip(OUT_OF_MEMORY)
    frame[arena] = address + size
    return address


def arena_of(handle: int) -> int:
    return SCRATCH if handle >= frame[SCRATCH_START] and handle < frame[SCRATCH + 1] else HEAP


def new_container(arena: int, header: int, capacity: int, width: int) -> int:
    if capacity > 1 << 40:
        raise Trip(OUT_OF_MEMORY)
    handle = allocate(arena, header + capacity * width)
    for word in range(header):
        mem[handle + word] = 0
    mem[handle + CAPACITY] = capacity
    mem[handle + DATA] = header
    return handle


def row(handle: int, index: int, width: int) -> int:
    return handle + mem[handle + DATA] + index * width


def move(target: int, origin: int, size: int) -> None:
    if target < origin:
        for word in range(size):
            mem[target + word] = mem[origin + word]
    else:
        for word in range(size):
            mem[target + size - 1 - word] = mem[origin + size - 1 - word]


@rare
def grow(handle: int, width: int) -> None:
    capacity = max(2 * mem[handle + CAPACITY], 8)
    data = allocate(arena_of(handle), capacity * width)
    move(data, row(handle, 0, width), mem[handle + COUNT] * width)
    mem[handle + CAPACITY] = capacity
    mem[handle + DATA] = data - handle


def append(handle: int, width: int) -> int:
    """The address of a new last row."""
    count = mem[handle + COUNT]
    if count == mem[handle + CAPACITY]:
        grow(handle, width)
    mem[handle + COUNT] = count + 1
    return row(handle, count, width)


@rare
def open_gap(handle: int, index: int, width: int) -> int:
    append(handle, width)
    address = row(handle, index, width)
    move(address + width, address, (mem[handle + COUNT] - 1 - index) * width)
    return address


def close_gap(handle: int, index: int, width: int) -> None:
    mem[handle + COUNT] -= 1
    if index == 0:  # so that a queue costs nothing to pop
        mem[handle + DATA] += width
        mem[handle + CAPACITY] -= 1
    else:
        address = row(handle, index, width)
        move(address, address + width, (mem[handle + COUNT] - index) * width)


def swap_rows(handle: int, first: int, second: int, width: int) -> None:
    a, b = row(handle, first, width), row(handle, second, width)
    for word in range(width):
        mem[a + word], mem[b + word] = mem[b + word], mem[a + word]


def slice_end(given: int, length: int, lowest: int) -> int:
    """An end of a slice, as Python adjusts it. `lowest` is -1 for a slice that goes backwards, else 0."""
    return max(given + length, lowest) if given < 0 else min(given, length + lowest)


def range_length(start: int, stop: int, step: int) -> int:
    if step > 0:
        return (stop - start - 1) // step + 1 if start < stop else 0
    return (start - stop - 1) // -step + 1 if stop < start else 0


def mix(value: int) -> int:
    value = (value ^ unsigned_shift(value, 30)) * 0xBF58476D1CE4E5B9
    value = (value ^ unsigned_shift(value, 27)) * 0x94D049BB133111EB
    mixed: int = value ^ unsigned_shift(value, 31)
    return mixed


def hash_key(address: int, key_words: int) -> int:
    hashed = 0
    for word in range(key_words):
        hashed = (hashed ^ mem[address + word]) * 0x9E3779B97F4A7C15
        hashed ^= unsigned_shift(hashed, 32)
    return hashed


def link(table: int, number: int, width: int, key_words: int) -> None:
    index, mask = mem[table + INDEX], mem[table + MASK]
    slot = hash_key(row(table, number, width), key_words) & mask
    while mem[index + slot]:
        slot = (slot + 1) & mask
    mem[index + slot] = number + 1


@rare
def build_index(table: int, width: int, key_words: int) -> None:
    size = 32
    while size < 3 * mem[table + COUNT]:
        size *= 2
    index = allocate(arena_of(table), size)
    for slot in range(size):
        mem[index + slot] = 0
    mem[table + INDEX], mem[table + MASK] = index, size - 1
    for number in range(mem[table + COUNT]):
        if mem[row(table, number, width)] != GONE:
            link(table, number, width, key_words)


def index_table() -> None:
    """For Python to call, with the table, its width and its key words in KEY."""
    build_index(frame[KEY], frame[KEY + 1], frame[KEY + 2])


def holds_key(entry: int, key_words: int) -> int:
    different = 0
    for word in range(key_words):
        different |= mem[entry + word] ^ frame[KEY + word]
    return different == 0


@rare
def find(table: int, width: int, key_words: int) -> int:
    """The address of the entry for the key in KEY, or 0."""
    if not mem[table + INDEX]:
        if mem[table + COUNT] <= SCAN_UP_TO:
            for number in range(mem[table + COUNT]):
                if holds_key(row(table, number, width), key_words):
                    return row(table, number, width)
            return 0
        build_index(table, width, key_words)
    index, mask = mem[table + INDEX], mem[table + MASK]
    slot = hash_key(address_of(frame) + KEY, key_words) & mask
    while mem[index + slot]:
        entry = row(table, mem[index + slot] - 1, width)
        if holds_key(entry, key_words):
            return entry
        slot = (slot + 1) & mask
    return 0


@rare
def insert(table: int, width: int, key_words: int) -> int:
    """The address of a new entry for the key in KEY, which the table does not have."""
    entry = append(table, width)
    for word in range(key_words):
        mem[entry + word] = frame[KEY + word]
    if 2 * mem[table + COUNT] > mem[table + MASK]:
        mem[table + INDEX] = 0
    if mem[table + INDEX]:
        link(table, mem[table + COUNT] - 1, width, key_words)
    return entry


def make_dense(table: int, width: int) -> None:
    """Give a new table of vertices a cell for every vertex, and room for as many entries, if the pool has any left."""
    used = frame[DENSE_USED]
    if used < DENSE_TABLES:
        cells = frame[DENSE_POOL] + 2 * used * frame[DENSE_WORDS]
        mem[table + INDEX], mem[table + MASK] = cells, -width
        mem[table + DATA], mem[table + CAPACITY] = cells + frame[DENSE_WORDS] - table, frame[VERTICES]
        frame[DENSE_OWNERS + used], frame[DENSE_USED] = table, used + 1


def release_dense() -> None:
    for used in range(frame[DENSE_USED]):
        clear_table(frame[DENSE_OWNERS + used])
    frame[DENSE_USED] = 0


def find_vertex(table: int, width: int, vertex: int) -> int:
    if mem[table + MASK] >= 0:
        frame[KEY] = vertex
        return find(table, width, 1)
    cell = mem[table + INDEX] + vertex * width
    found: int = pick(mem[cell], cell, 0)
    return found


def insert_vertex(table: int, width: int, vertex: int) -> int:
    """Like `insert`, but the vertex may be there already. If it is not, its value starts as zeros."""
    if mem[table + MASK] >= 0:
        frame[KEY] = vertex
        return find_or_insert(table, width)
    count = mem[table + COUNT]
    if count == mem[table + CAPACITY]:
        grow(table, width)
    cell, spare = mem[table + INDEX] + vertex * width, row(table, count, width)
    number = mem[cell]
    mem[spare], mem[cell], mem[table + COUNT] = vertex, pick(number, number, count + 1), count + (number == 0)
    return cell


@rare
def find_or_insert(table: int, width: int) -> int:
    entry = find(table, width, 1)
    if not entry:
        entry = insert(table, width, 1)
        for word in range(1, width):
            mem[entry + word] = 0
    return entry


def with_value(table: int, width: int, entry: int) -> int:
    """From an entry in a table of vertices, what `find_vertex` would give."""
    return entry if mem[table + MASK] >= 0 else mem[table + INDEX] + mem[entry] * width


def remove(table: int, width: int, found: int) -> None:
    mem[table + REMOVED] += 1
    if mem[table + MASK] >= 0:
        mem[found] = GONE
    else:
        mem[row(table, mem[found] - 1, width)] = GONE
        clear_cell(found, width)


def clear_cell(cell: int, width: int) -> None:
    mem[cell], mem[cell + width - 1] = 0, 0
    for word in range(1, width - 1):
        mem[cell + word] = 0


def clear_table(table: int) -> None:
    width, cells, entries = -mem[table + MASK], mem[table + INDEX], row(table, 0, 0)
    if width > 0:
        for number in range(mem[table + COUNT]):
            if mem[entries + number * width] != GONE:
                clear_cell(cells + mem[entries + number * width] * width, width)
    else:
        mem[table + INDEX] = 0
    mem[table + COUNT], mem[table + REMOVED] = 0, 0


def locate(ids: Words, count: int, id: int) -> int:
    """The position of an integer id, or -1."""
    low = id - ids[0]
    if low >= 0 and low < count and ids[low] == id:  # right at once where ids have no gaps
        return low
    low = 0
    while count > 1:
        half = count >> 1
        low = low + half if ids[low + half] <= id else low
        count -= half
    return low if ids[low] == id else -1


def has_end(ends: Halves, low: int, stop: int, vertex: int) -> int:
    high = stop
    while low < high:
        middle = (low + high) >> 1
        if ends[middle] < vertex:
            low = middle + 1
        else:
            high = middle
    return low < stop and ends[low] == vertex


def add_exactly(bins: int, value: float) -> None:
    """Add a finite float's mantissa, in two halves, to the integers that stand for its exponent."""
    pattern = bits(value)
    exponent = (pattern >> 52) & 2047
    mantissa = (pattern & ((1 << 52) - 1)) | ((exponent != 0) << 52)
    mantissa = -mantissa if pattern < 0 else mantissa
    frame[bins + 2 * exponent] += mantissa & ((1 << 26) - 1)
    frame[bins + 2 * exponent + 1] += mantissa >> 26


def random_word() -> int:
    frame[RANDOM] += 0x9E3779B97F4A7C15
    return mix(frame[RANDOM])


def random_below(bound: int) -> int:
    while True:
        drawn: int = unsigned_shift(random_word(), leading_zeros(bound))
        if drawn < bound:
            return drawn


def floor_divide(a: int, b: int) -> int:
    return a // b - (a % b != 0 and (a < 0) != (b < 0))


def modulo(a: int, b: int) -> int:
    rest = 0 if b == -1 else a % b
    return rest + b if rest != 0 and (rest < 0) != (b < 0) else rest


def float_modulo(a: float, b: float) -> float:
    rest: float = libm.fmod(a, b)
    if rest == 0.0:
        rest = libm.copysign(0.0, b)
    elif (rest < 0.0) != (b < 0.0):
        rest += b
    return rest


def float_floor_divide(a: float, b: float) -> float:
    rest = libm.fmod(a, b)
    quotient = (a - rest) / b
    if rest != 0.0 and (rest < 0.0) != (b < 0.0):
        quotient -= 1.0
    whole: float = libm.copysign(0.0, a / b) if quotient == 0.0 else libm.floor(quotient)
    return whole + 1.0 if quotient - whole > 0.5 else whole


@rare
def power(base: int, exponent: int, overflow: int) -> int:
    result = 1
    while True:
        if exponent & 1:
            if multiply_overflows(result, base):
                raise Trip(overflow)
            result *= base
        exponent >>= 1
        if not exponent:
            return result
        if multiply_overflows(base, base):
            raise Trip(overflow)
        base *= base


def gcd(a: int, b: int) -> int:
    while b:
        a, b = b, a % b
    return a


def round_to(value: float, scale: float) -> float:
    """`round(value, digits)`, where `scale` is 10**digits exactly and the product is below 2**52."""
    scaled = value * scale
    nearest: float = libm.rint(scaled)
    error = libm.fma(value, scale, -scaled)
    if libm.fabs(scaled - nearest) == 0.5 and error != 0.0:  # the product's rounding made a tie of what was none
        nearest = libm.ceil(scaled) if error > 0.0 else libm.floor(scaled)
    return nearest / scale
