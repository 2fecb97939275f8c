"""A user's class and its parameters, as they are typed on the command line."""

import ast
import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pregel.errors import InputError, program_error

_WORDS = {"true": "True", "false": "False"}


def split_reference(reference: str) -> tuple[str, str]:
    """The file and the class of `FILE.py:Class`."""
    file, _, name = reference.rpartition(":") if not reference.endswith(".py") else (reference, "", "")
    return file, name


def load_class(reference: str, *bases: type) -> Any:
    """Import `FILE.py:Class`. The class may be left out where the file defines only one subclass of `bases`."""
    file, name = split_reference(reference)
    path = Path(file)
    if path.suffix != ".py":
        raise InputError(f"expected FILE.py:Class, not {reference!r}")
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names
    spec = importlib.util.spec_from_file_location(f"{path.stem}_program" if taken else path.stem, path.resolve())
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))
    try:
        exec(compile(path.read_bytes(), str(path.resolve()), "exec"), vars(module))
    except Exception as error:
        raise program_error(f"{path} could not be imported", error) from error
    classes = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, bases) and value not in bases
    }
    own = [key for key, value in classes.items() if value.__module__ == spec.name]
    name = name or (own[0] if len(own) == 1 else "")
    if name not in classes:
        kind = " or ".join(base.__name__ for base in bases)
        problem = f"has no {kind} class named {name}" if name else f"needs the name of a {kind} class after a colon"
        raise InputError(f"{path} {problem}; it has {', '.join(classes) or 'none'}")
    return classes[name]


def parse_params(pairs: Iterable[str], as_text: Iterable[str] = ()) -> dict[str, Any]:
    """Read `name=value` pairs. A value is a Python literal, or else text; names in `as_text` are always text."""
    params: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--param takes name=value, not {pair!r}")
        try:
            params[name] = text if name in as_text else ast.literal_eval(_WORDS.get(text.lower(), text))
        except (ValueError, SyntaxError):
            params[name] = text
    return params
