"""Measure each worker's memory and traffic in PageRank, and project them to larger graphs. Linux only.

    python benchmarks/sizing.py EDGES.txt

Memory is the peak resident size, less that of the same job on a one-edge graph. The ranks are checked against SciPy.
"""

import argparse
import math
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

import pregel
from pregel.algorithms import pagerank
from pregel.transport import MAX_WORKERS

ITERATIONS = 10
RING = 5_000_000
MACHINE = 256 * 2**30
POSITIONS = 2**31


class Measure(NamedTuple):
    """In bytes, of the worker with the most."""

    peak: int
    sent_before: int
    """To peers, while loading and reversing the edges."""
    sent_a_superstep: float
    """The mean of all workers."""


def meters(comm):
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024, comm.bytes_sent


def measure(data, workers):
    with pregel.Cluster(workers) as cluster:
        result = pagerank(cluster.load(data), iterations=ITERATIONS, mode="compiled")
        peaks, sent = zip(*cluster.group.call(meters), strict=True)
    steps = [step["bytes_sent"] / workers for step in result.stats["steps"]]
    return result, Measure(max(peaks), round(max(sent) - sum(steps)), float(np.median(steps)))


def measure_ring(workers, spacing):
    """Many vertices and few edges, with ids that are `spacing` apart."""
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        file.writelines(f"{v * spacing} {(v + step) % RING * spacing}\n" for v in range(RING) for step in (-1, 1))
        file.flush()
        result, found = measure(file.name, workers)
    if not np.allclose(result.array("rank") * RING, 1):
        raise SystemExit("the ranks of the ring are wrong")
    return found


def expected_ranks(path):
    rows = pd.read_csv(path, sep=r"\s+", comment="#", header=None, usecols=[0, 1]).to_numpy()
    ids, ends = np.unique(rows, return_inverse=True)
    count, (sources, targets) = len(ids), ends.reshape(rows.shape).T
    links = sparse.csr_array((np.ones(len(rows), bool), (targets, sources)), (count, count)).astype(float)
    degrees, ranks = links.sum(axis=0), np.full(count, 1 / count)
    for _ in range(ITERATIONS):
        ranks = 0.85 * (links @ (ranks / degrees.clip(1))) + (0.15 + 0.85 * ranks[degrees == 0].sum()) / count
    return ranks


def size(number):
    power = min(int(math.log10(max(number, 1)) // 3), 4)
    return f"{float(f'{number / 1000**power:.3g}'):g} {['B', 'kB', 'MB', 'GB', 'TB'][power]}"


def table(header, rows):
    for row in [header, ["--:"] * len(header), *rows]:
        print(f"| {' | '.join(map(str, row))} |")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("edges", help="a directed edge list with integer ids")
    path = parser.parse_args().edges
    expected = expected_ranks(path)
    measure([(0, 1)], 1)  # fills the cache of kernels, so that no worker below compiles one
    measures, idle = {}, {}
    for workers in (1, 2, 4, 8):
        idle[workers] = measure([(0, 1)], workers)[1].peak
        result, found = measure(path, workers)
        if not np.abs(result.array("rank") - expected).sum() < 1e-10:
            raise SystemExit(f"the ranks on {workers} workers are wrong")
        measures[workers] = found._replace(peak=found.peak - idle[workers])
    vertices, edges = result.stats["graph"]["vertices"], result.stats["graph"]["edges"]
    print(f"Measured: {vertices:,} vertices, {edges:,} edges\n")
    table(
        ["Workers", "Memory with one edge", "More for the graph", "Sent while loading", "Sent each superstep"],
        [[workers, size(idle[workers]), *map(size, found)] for workers, found in measures.items()],
    )

    per_edge, floor = np.polyfit([edges / workers for workers in measures], [m.peak for m in measures.values()], 1)
    # What does not shrink with more workers is partly for each vertex and partly buffers. A ring tells them apart.
    ring, scattered = (measure_ring(8, spacing).peak - idle[8] for spacing in (1, 1000))
    per_vertex = (ring - per_edge * 2 * RING / 8 - floor) / (RING - vertices)
    fixed = idle[8] + floor - per_vertex * vertices
    print(f"A ring of {RING:,} vertices on 8 workers: {size(ring)} more; with scattered ids, {size(scattered)}")
    loading, broadcast = (
        measures[8].sent_before * 8 / (edges * 7 / 8),
        measures[8].sent_a_superstep / (vertices * 7 / 8),
    )
    print(f"Memory: {size(fixed)} + {per_edge:.1f} B x edges / workers + {per_vertex:.0f} B x vertices")
    print(f"Sent while loading: {loading:.1f} B x edges / workers; each superstep: {broadcast:.1f} B x vertices\n")
    print(f"Projected, at {edges / vertices:.0f} edges a vertex\n")
    rows = []
    for power, workers in [(8, 4), (9, 8), (10, 32), (11, 128), (12, MAX_WORKERS)]:
        count, others = 10**power * vertices / edges, 1 - 1 / workers
        memory = fixed + per_edge * 10**power / workers + per_vertex * count
        verdict = "too many vertices" if count >= POSITIONS else "yes" if memory < MACHINE else "too much memory"
        sent = loading * 10**power / workers * others, broadcast * count * others
        rows.append([f"10^{power}", f"{count:.1e}", workers, size(memory), *map(size, sent), verdict])
    table(["Edges", "Vertices", "Workers", "Memory", "Sent while loading", "Sent each superstep", "Fits"], rows)


if __name__ == "__main__":
    main()
