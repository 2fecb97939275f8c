"""The superstep loop. Every worker runs it, and all reach the same decisions from the same tallies."""

import math
import time
from typing import Any, Literal, NamedTuple

from pregel.engine.mailbox import Mailbox
from pregel.engine.post import Post
from pregel.engine.runner import Runner, Tally

Ending = Literal["halted", "max_supersteps", "max_work"]
STEP_FIELDS = ("superstep", "active", "messages", "seconds", "wait_seconds", "bytes_sent", "bytes_spilled")


class Outcome(NamedTuple):
    ending: Ending
    supersteps: int


def run_supersteps(runner: Runner) -> Outcome:
    """The rules:

    - The run ends when no vertex is awake and no message is in flight, or when the master says so.
    - What is sent or aggregated in one superstep is seen in the next, never sooner.
    - The graph changes at the barrier. A broadcast still follows the edges as they stood when it was sent.
    """
    comm, job, codec = runner.comm, runner.job, runner.job.request
    post, log = Post(comm, codec), _Log(runner)
    mail, in_flight, awake = _mailbox(runner), 0, len(runner.partition.ids) > 0
    superstep, work, max_work = 0, 0, job.max_work
    ending: Ending = "halted"
    while awake or in_flight:
        if runner.anatomy.has_master:
            question = codec.dumps(runner.aggregation.totals)
            halt, params = comm.ask({"event": "master", "superstep": superstep, "totals": question})
            if halt:
                break
            if params:
                runner.set_params(codec.loads(params))
        if superstep == job.max_supersteps:
            ending = "max_supersteps"
            break
        if work > max_work:
            if comm.ask({"event": "would_compile"}):
                ending = "max_work"
                break
            max_work = math.inf
        outgoing, mail = runner.compute(superstep, mail, in_flight), _mailbox(runner)
        tallies = post.carry(outgoing, runner.partition.bounds, mail)
        if runner.aggregation.aggregators:
            runner.aggregation.settle([codec.loads(tally.contributions or b"") for tally in tallies])
        in_flight, awake = sum(tally.messages for tally in tallies), any(tally.awake for tally in tallies)
        if any(tally.changed for tally in tallies):
            awake = runner.apply_changes(superstep)
        work += 100 + sum(20 * tally.computed for tally in tallies) + in_flight
        log.record(superstep, tallies[comm.rank], mail)
        superstep += 1
    log.flush()
    return Outcome(ending, superstep)


def _mailbox(runner: Runner) -> Mailbox:
    return Mailbox(runner.receivers, runner.job.budget, runner.planning_bytes, lambda: runner.comm.folder)


class _Log:
    """Tells the caller about finished supersteps, ten times a second at most. Rows follow `STEP_FIELDS`."""

    def __init__(self, runner: Runner) -> None:
        self._comm = runner.comm
        self._rows: list[list[Any]] = []
        self._told = time.perf_counter()
        self._last = self._meters()

    def _meters(self) -> tuple[float, float, int]:
        return time.perf_counter(), self._comm.seconds_waited, self._comm.bytes_sent

    def record(self, superstep: int, tally: Tally, mail: Mailbox) -> None:
        before, self._last = self._last, self._meters()
        used = [now - then for now, then in zip(self._last, before, strict=True)]
        self._rows.append([superstep, tally.computed, tally.messages, *used, mail.spilled_bytes])
        if self._last[0] - self._told > 0.1:
            self.flush()

    def flush(self) -> None:
        self._comm.tell({"event": "supersteps", "rows": self._rows})
        self._rows, self._told = [], time.perf_counter()
