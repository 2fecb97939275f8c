"""The rules for changing the graph at a barrier, and for messages and edges to ids that are not in it."""

from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from pregel.errors import ProgramError
from pregel.model.interpreter import Changes


class Stray(NamedTuple):
    """A message to an id that was not in the graph when it was sent."""

    sender: Any
    target: Any
    payload: Any


class Verdict(NamedTuple):
    removed_edges: list[tuple[Any, Any]]
    removed_vertices: set[Any]
    born: dict[Any, list[Any]]
    """New vertices, with the payloads that await them. One that is removed and added starts afresh."""
    added_edges: list[tuple[Any, Any, float]]


def settle_changes(
    asked: Iterable[tuple[Changes, list[Stray]]],
    existing: Container[Any],
    once_existed: set[Any],
    on_missing: str,
    superstep: int,
) -> Verdict:
    """Decide what happens, in Pregel's order: remove edges, remove vertices, add vertices, add edges.

    `asked` is in the order of the askers' ids. `once_existed` is kept up to date.
    """
    asked = list(asked)
    verdict = Verdict([], set(), {}, [])

    def exists(id: Any) -> bool:
        return id in verdict.born or (id in existing and id not in verdict.removed_vertices)

    def reaches(sender: Any, action: str, target: Any) -> bool:
        if not exists(target) and target not in once_existed and on_missing != "drop":
            if on_missing != "create":
                raise missing_vertex(sender, action, target, superstep)
            verdict.born[target] = []
        return exists(target)

    for changes, _ in asked:
        verdict.removed_edges.extend(edge for edge in changes.removed_edges if edge[1] in existing)
        verdict.removed_vertices.update(changes.removed_vertices)
    once_existed |= verdict.removed_vertices
    for changes, _ in asked:
        verdict.born.update({id: [] for id in changes.added_vertices if not exists(id)})
    for changes, strays in asked:
        for source, target, weight in changes.added_edges:
            if exists(source) and reaches(source, "added an edge", target):
                verdict.added_edges.append((source, target, weight))
        for sender, target, payload in strays:
            if reaches(sender, "sent a message", target):
                verdict.born[target].append(payload)
    return verdict


def missing_vertex(sender: Any, action: str, target: Any, superstep: int) -> ProgramError:
    return ProgramError(
        f"vertex {sender!r} {action} to {target!r} in superstep {superstep}, but the graph has no such vertex. "
        'If that is meant, set on_missing = "create" or "drop" on the class'
    )
