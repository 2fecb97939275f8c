"""Machine code from the kernel language, a small subset of Python. `language` defines it."""
