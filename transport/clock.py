"""Time for judging others by."""

import time

_LONGEST_STEP = 0.5


class Clock:
    """Counts only the seconds in which its owner kept looking at it.

    A process that was suspended, or busy with something else, could not have heard from anybody in that time, and
    must not hold it against them.
    """

    def __init__(self) -> None:
        self._seconds = 0.0
        self._last = time.monotonic()

    def read(self) -> float:
        now = time.monotonic()
        self._seconds += min(now - self._last, _LONGEST_STEP)
        self._last = now
        return self._seconds
