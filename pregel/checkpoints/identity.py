"""Fingerprints that tie a checkpoint to its graph and its program, whatever the workers or the process."""

import ast
import hashlib
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from pregel.engine.runner import Request, starting_values
from pregel.graphs.partition import Partition
from pregel.model.randomness import GAMMA, MASK
from pregel.transport import Bundle, Comm


def _sha(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()


def of_graph(comm: Comm, partition: Partition, request: Bundle[Request]) -> str:
    """Covers ids, edges, weights and starting values. Hashes are summed, so the cuts between workers do not show."""
    total = 0
    for keys, weights in partition.out.blocks(partition.owned.start):
        mixed = keys.view(np.uint64)
        for extra in (GAMMA, GAMMA if weights is None else weights.view(np.uint64)):
            mixed = (mixed ^ extra) * np.uint64(0xBF58476D1CE4E5B9)
            mixed ^= mixed >> np.uint64(29)
        total += int(mixed.sum())
    for name, column in starting_values(partition, request.value).items():
        described = (
            f"{name} {at} {_describe(value, set())}" for at, value in zip(partition.owned, column, strict=True)
        )
        total += sum(int(_sha(ascii(text).encode())[:16], 16) for text in described)
    return _sha(str(sum(comm.share(total)) & MASK).encode(), _describe(partition.ids.array, set()).encode())


def of_program(request: Request, seed: int) -> str:
    """Covers the class's code and data, the helpers and globals that it names, the parameters and the seed."""
    seen: set[int] = set()
    return _sha(
        ascii([_describe(request.cls, seen), _describe(dict(sorted(request.params.items())), seen), seed]).encode()
    )


def _describe(value: Any, seen: set[int]) -> str:
    if isinstance(value, np.ndarray):
        return _sha(ascii(value.tolist()).encode() if value.dtype == object else value.tobytes())
    if isinstance(value, Mapping):
        return repr([(_describe(key, seen), _describe(item, seen)) for key, item in value.items()])
    if isinstance(value, list | tuple | set | frozenset):
        items = [_describe(item, seen) for item in value]
        return repr(items if isinstance(value, list | tuple) else sorted(items))
    if isinstance(value, classmethod | staticmethod | property):
        return _describe(getattr(value, "__func__", None) or getattr(value, "fget", None), seen)
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, FunctionType | type):
        if id(value) in seen or not _is_users(value):
            return value.__name__
        seen.add(id(value))
        return repr([value.__name__, *(_describe(part, seen) for part in _parts(value))])
    if " object at 0x" in repr(value) and hasattr(value, "__dict__") and id(value) not in seen:
        seen.add(id(value))
        return _describe([type(value), vars(value)], seen)
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def _is_users(value: FunctionType | type) -> bool:
    package, _, rest = str(value.__module__).partition(".")
    ours = package == "pregel" and not rest.startswith("algorithms")
    return not (ours or package in sys.stdlib_module_names - {"__main__"} or package == "numpy")


def _parts(value: FunctionType | type) -> Iterator[Any]:
    if isinstance(value, type):
        yield value.__bases__
        members = {name: member for name, member in vars(value).items() if name == "__init__" or not name.endswith("_")}
        yield getattr(value, "_fields", None) or members
        return
    try:  # the source, so that neither comments nor the version of Python count
        yield ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(value))))
    except (OSError, SyntaxError):
        yield [
            (code.co_code, [c for c in code.co_consts if not isinstance(c, CodeType)])
            for code in _codes(value.__code__)
        ]
    names = sorted({name for code in _codes(value.__code__) for name in code.co_names})
    modules = [vars(found) for name in names if isinstance(found := value.__globals__.get(name), ModuleType)]
    for space in (value.__globals__, *(space for space in modules if "-packages" not in str(space.get("__file__")))):
        yield {name: space[name] for name in names if name in space and not name.startswith("__")}
    yield [cell.cell_contents for cell in value.__closure__ or ()]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
