"""The programming model: what users subclass, and the interpreter that defines what their programs mean."""
