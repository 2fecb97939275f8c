"""Graphs by name: small samples that come with NetworkX, and SNAP's collection."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from pregel.datasets.writers import atomic
from pregel.errors import InputError

SAMPLES = {
    "karate": "karate_club_graph",
    "lesmis": "les_miserables_graph",
    "florentine": "florentine_families_graph",
    "davis": "davis_southern_women_graph",
    "kite": "krackhardt_kite_graph",
    "petersen": "petersen_graph",
}

_SNAP = "https://snap.stanford.edu/data"
_SNAP_ALIASES = {"ego-Facebook": "facebook_combined", "ego-Twitter": "twitter_combined", "ego-Gplus": "gplus_combined"}
_SNAP_COMMUNITIES = {"com-LiveJournal": "lj"} | {
    f"com-{name}": name.lower() for name in ("Amazon", "DBLP", "Friendster", "Orkut", "Youtube")
}
UNMARKED_UNDIRECTED = {"snap:ego-Facebook", "snap:facebook_combined"}
"""Undirected graphs whose files do not say so."""


def sample(name: str) -> Any:
    """One of NetworkX's classic graphs."""
    if name.lower() not in SAMPLES:
        raise InputError(f"there is no sample {name!r}; the samples are {', '.join(SAMPLES)}")
    import networkx as nx

    return getattr(nx, SAMPLES[name.lower()])()


def snap(name: str) -> Path:
    """The path of a SNAP edge list, which is downloaded the first time."""
    if not re.fullmatch(r"\w[\w.-]{0,100}", name, re.ASCII):
        raise InputError(f"{name!r} is not the name of a SNAP graph, such as wiki-Vote; see {_SNAP}")
    remote = f"{_SNAP_ALIASES.get(name, name)}.txt.gz"
    if name in _SNAP_COMMUNITIES:
        remote = f"bigdata/communities/com-{_SNAP_COMMUNITIES[name]}.ungraph.txt.gz"
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pregel", "snap", f"{name}.txt.gz")
    if not path.exists():
        from pregel.datasets.download import download

        url = f"{os.environ.get('PREGEL_SNAP_URL', _SNAP).rstrip('/')}/{remote}"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}; XDG_CACHE_HOME moves the cache") from None
        with atomic(path) as stream:
            download(url, stream, f"snap:{name}")
            stream.flush()
            with open(stream.name, "rb") as written:
                if written.read(2) != b"\x1f\x8b":  # such as a proxy's login page, which must not be kept
                    raise InputError(f"cannot download snap:{name}: the answer is not a gzip file")
    return path
