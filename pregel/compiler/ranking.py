"""`min`, `max`, and sorting, whole or just the best few."""

from pregel.compiler import sequences
from pregel.compiler.builder import NOTHING, Builder, Value, record
from pregel.compiler.code import Block
from pregel.compiler.comparing import compare
from pregel.compiler.refusal import UnsupportedError
from pregel.compiler.statics import Operand, Static, Stream, as_static, as_value, set_order
from pregel.compiler.types import NONE, Record, Type, containers


def _key_function(key: Operand | None) -> Static | None:
    return None if key is None or (isinstance(key, Value) and key.type == NONE) else as_static(key)


def _keyed(items: Stream, key: Static | None, value: Value) -> Value:
    """The key of an item. That of an item from a set must break all ties, by holding the item itself."""
    if key is None:
        return value
    made = as_value(key.call(value))
    if items.unordered and not key.tells_items_apart():
        raise set_order()
    return made


def extreme(
    b: Builder, operator: str, *given: Operand, key: Operand | None = None, default: Operand | None = None
) -> Value:
    """`min` for `<`, `max` for `>`. The first of several equal ones wins."""
    function, name = _key_function(key), "min" if operator == "<" else "max"
    if not given or (len(given) > 1 and default is not None):
        raise UnsupportedError(f"this form of {name}() is not valid", "give it items, or one iterable")
    if len(given) > 1 and function is None:
        best = as_value(given[0])
        for value in map(as_value, given[1:]):
            best = b.select([(compare(b, operator, value, best).word, value), ("", best)])
        return best
    items = sequences.stream(b, given[0] if len(given) == 1 else record(list(map(as_value, given))))
    found, best_item, best_key = b.let("0"), (b.path, "best"), (b.path, "best key")

    def consider(value: Value) -> None:
        made = _keyed(items, function, value)
        b.inference.widen(best_key, made.type)
        better = b.let("1")
        with b.under(f"if {found}:"):
            b.emit(f"{better} = {compare(b, operator, made, b.read(best_key), items.unordered).word}")
        with b.under(f"if {better}:"):
            b.assign(best_key, made)
            if function:
                b.assign(best_item, value)
        b.emit(f"{found} = 1")

    def empty() -> Value:
        return b.trip(f"ValueError: {name}() of an empty sequence") if default is None else as_value(default)

    items.each(consider)
    return b.merge([(found, lambda: b.read(best_item if function else best_key)), ("", empty)])


def sort(b: Builder, source: Operand, key: Operand | None, descending: Value, limit: str | None = None) -> Value:
    """A new list, sorted stably. With `limit`, only so many of its first items.

    Then the candidates are cut back to the limit whenever they double, and the last one kept is the bar for more.
    """
    function, items = _key_function(key), sequences.stream(b, source)
    rows = sequences.new(b, "list", items.length if items.length and limit is None else "0", "rows")
    container, sorter = rows.container, b.name("sort")
    keys = container.cell.item.items[0] if isinstance(container.cell.item, Record) and function else container.cell.item
    for inner in containers(keys):  # the sorting function cannot see views
        b.inference.note(inner, view=None)
    _write_sorter(b, sorter, keys, container.width)
    settle = f"{sorter}({rows.word}, {descending.word})"
    truncate = f"mem[{rows.word} + COUNT] = min(mem[{rows.word} + COUNT], {limit})"
    bar = b.let("0")

    def gather(value: Value) -> None:
        made = _keyed(items, function, value)
        with b.block() as skip:
            if limit:
                with b.under(f"if {bar}:"):
                    last = b.load(keys, "mem", sequences.address(b, rows, f"{limit} - 1"))
                    b.jump_if(f"not {_before(b, made, last, descending).word}", skip)
            sequences.append(b, rows, record([made, value]) if function else value)
            if limit:
                with b.under(f"if (mem[{rows.word} + COUNT] - 8) >> 1 >= {limit}:"):
                    for line in (settle, truncate, f"{bar} = {limit} > 0"):
                        b.emit(line)

    items.each(gather)
    b.emit(settle)
    if limit:
        b.emit(truncate)
    if function is None:
        return rows
    count = sequences.length(b, rows).word
    return sequences.collect(b, "list", sequences.indexed(b, count, lambda k: sequences.item(b, rows, k).fields()[1]))


def sort_in_place(b: Builder, target: Value, key: Operand | None, descending: Value) -> Value:
    sequences.changing(b, target)
    result = sort(b, target, key, descending)
    b.emit(f"mem[{target.word} + COUNT] = 0")
    sequences.stream(b, result).each(lambda value: sequences.append(b, target, value))
    return NOTHING


def _before(b: Builder, x: Value, y: Value, descending: Value) -> Value:
    return b.choose(descending, lambda: compare(b, "<", y, x, True), lambda: compare(b, "<", x, y, True))


def _write_sorter(b: Builder, name: str, keys: Type, width: int) -> None:
    """A bottom-up merge sort of rows whose first words are the key."""
    b.functions.append(function := Block(f"@rare\ndef {name}(rows: int, descending: int):"))
    outer, b.prologue = b.prologue, {}
    with b.inside(body := Block()), b.under("if mem[rows + COUNT] > 1:"):
        b.emit(f"size, top, run = mem[rows + COUNT] * {width}, frame[SCRATCH], {width}")
        b.emit("origin, target = row(rows, 0, 0), allocate(SCRATCH, size)")
        with b.under("while run < size:"):
            b.emit("out = 0")
            with b.under("while out < size:"):
                b.emit("left, middle, stop = out, min(out + run, size), min(out + 2 * run, size)")
                b.emit("right = middle")
                with b.under("while out < stop:"):
                    b.emit("swap = left == middle")
                    with b.under("if left < middle and right < stop:"):
                        b.emit("x, y = left if descending else right, right if descending else left")
                        x, y = b.load(keys, "mem", "origin + x"), b.load(keys, "mem", "origin + y")
                        b.emit(f"swap = {compare(b, '<', x, y, strict=True).word}")
                    b.emit("taken = right if swap else left")
                    with b.count_up(str(width)) as word:
                        b.emit(f"mem[target + out + {word}] = mem[origin + taken + {word}]")
                    b.emit(f"left, right, out = left + {width} * (1 - swap), right + {width} * swap, out + {width}")
            b.emit("origin, target, run = target, origin, 2 * run")
        with b.under("if origin != row(rows, 0, 0):"):
            b.emit("move(target, origin, size)")
        b.emit("frame[SCRATCH] = top")
    function.lines = [*(f"{variable} = {start}" for variable, start in b.prologue.items()), body]
    b.prologue = outer
