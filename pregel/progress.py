"""Events that tell a caller how a job is going."""

from collections.abc import Callable
from typing import Any

Progress = Callable[[dict[str, Any]], None]
"""Gets a dictionary whose `event` is one of:

- `loading` (`name`, `bytes`), then `read` (`bytes`) for each part of the input;
- `running` (`program`, `mode`, `workers`), again if the run starts over;
- `superstep`, with the fields of an entry of `result.stats["steps"]`;
- `tasks` (`job`, `phase`, `done`, `total`) when a MapReduce phase starts, and whenever a task is committed, then
  also with its `worker`, `seconds`, `counters` and that worker's `memory`;
- `job`, with the fields of a finished MapReduce job's `stats`;
- `failure` (`reason`), when a worker or its files are lost;
- `checkpoint` (`superstep`, `bytes`, `seconds`);
- `trace` (`text`).
"""


def ignore(event: dict[str, Any]) -> None:
    """The listener of a caller who gave none."""
