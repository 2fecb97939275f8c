"""The hook that steers a run from the calling process."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import cloudpickle
import numpy as np

from pregel.errors import InputError, PregelError, program_error
from pregel.model.aggregators import Aggregation
from pregel.model.anatomy import Anatomy, assign, specialise


class _Watched:
    """A parameter that the hook may change in place. It is compared only after a call that looked at it."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._before: bytes | None = None

    def __get__(self, instance: object, cls: type) -> Any:
        self._before = self._before or cloudpickle.dumps(self.value)
        return self.value

    def has_changed(self) -> bool:
        before, self._before = self._before, None
        return before is not None and before != cloudpickle.dumps(self.value)


class Master:
    """The argument of `before_superstep`."""

    def __init__(self, anatomy: Anatomy, params: Mapping[str, Any]) -> None:
        self.superstep = 0
        """The superstep that is about to run."""
        self._anatomy = anatomy
        self._cls = specialise(anatomy.cls, params)
        self._aggregation = Aggregation(anatomy.cls.aggregators)
        self._changes: dict[str, Any] = {}
        self._halted = False
        self._watch({**anatomy.defaults, **params})

    def _watch(self, params: Mapping[str, Any]) -> None:
        for name, value in params.items():
            if isinstance(value, list | dict | set | np.ndarray) and name not in self._anatomy.assigned:
                setattr(self._cls, name, _Watched(value))

    def aggregated(self, name: str) -> Any:
        """What the aggregator made of the previous superstep's values."""
        return self._aggregation.read(name)

    def set(self, **params: Any) -> None:
        """Change parameters for all vertices, from this superstep on. `cls` shows them too."""
        self._anatomy.check_params(params)
        for name in params.keys() & set(self._anatomy.assigned):
            raise InputError(f"master.set cannot change {name!r}: it is assigned through self, which makes it state")
        self._changes.update(params)
        assign(self._cls, params)

    def halt(self) -> None:
        """End the run before this superstep."""
        self._halted = True


def consult(master: Master, superstep: int, totals: dict[str, Any]) -> tuple[bool, dict[str, Any]]:
    """Run the hook. Returns whether it halted the run, and the parameters that it changed."""
    master.superstep, master._aggregation.totals, master._changes = superstep, totals, {}
    before = dict(vars(master._cls))
    try:
        master._cls.before_superstep(master)
    except PregelError:
        raise
    except Exception as error:
        raise program_error(f"{master._cls.__name__}.before_superstep, superstep {superstep}", error) from error
    for name, value in list(vars(master._cls).items()):  # `cls.phase = ...` is another way to say master.set
        if (name not in before or before[name] is not value) and name not in master._changes:
            master._changes[name] = value
        elif isinstance(value, _Watched) and value.has_changed():
            master._changes[name] = value.value
    master._watch(master._changes)
    return master._halted, deepcopy(master._changes)
