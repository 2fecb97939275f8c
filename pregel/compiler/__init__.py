"""Translates a `Vertex` class into a kernel that gives the interpreter's answer, or says why it cannot."""

from pregel.compiler.kernel import Kernel, translate
from pregel.compiler.refusal import MisfitError

__all__ = ["Kernel", "MisfitError", "translate"]
