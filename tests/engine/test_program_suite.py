"""Every program gives one answer, the right one, however it is run."""

import pytest
from programs import CASES, fingerprint

import pregel


@pytest.mark.parametrize("string_ids", [False, True], ids=["int", "str"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_same_right_answer_in_both_modes_on_any_workers(case, string_ids, clusters):
    graph = case.graph(string_ids)
    first = pregel.run(case.cls, graph, case.params(graph), workers=0, mode="interpreted")
    case.check(graph, first)
    for workers in (1, 2, 3, 4):
        loaded = clusters(workers).load(graph)
        for mode in ("compiled", "interpreted"):
            result = pregel.run(case.cls, loaded, case.params(graph), mode=mode)
            assert result.mode == mode
            assert fingerprint(result) == fingerprint(first), (workers, mode)
