"""MapReduce on two workers: a user's word count beside its peers, and a sort far larger than its memory budget.

    python benchmarks/jobs.py CORPUS [--copies 80] [--sort-bytes 2000000000]

Every answer is checked before its time is printed. Our times include starting the workers. Those of PySpark and Dask
are taken after a small job has warmed them up.
"""

import argparse
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from operator import add, itemgetter
from pathlib import Path
from zlib import crc32

import numpy as np

from pregel import mapreduce
from pregel.memory import budget

WORKERS = 2
WORDS = re.compile(r"\w+")
Timed = tuple[float, dict[str, int]]

MRJOB = r"""
import re
from mrjob.job import MRJob

WORDS = re.compile(r"\w+")

class WordCount(MRJob):
    def mapper(self, key, line):
        for word in WORDS.findall(line.lower()):
            yield word, 1

    def reducer(self, word, counts):
        yield word, sum(counts)

    combiner = reducer

WordCount.run()
"""


def words(line: str) -> Iterator[tuple[str, int]]:
    for word in WORDS.findall(line.lower()):
        yield word, 1


class WordCount(mapreduce.Job):
    def mapper(self, key, line):
        for word in WORDS.findall(line.lower()):
            yield word, 1

    def reducer(self, word, counts):
        yield word, sum(counts)

    combiner = reducer


def timed(count: Callable[[Path], dict[str, int]], path: Path) -> Timed:
    started = time.perf_counter()
    counts = count(path)
    return time.perf_counter() - started, counts


def plain_loop(path: Path) -> dict[str, int]:
    counts: dict[str, int] = {}
    with open(path, encoding="utf-8") as lines:
        for line in lines:
            for word, one in words(line):
                counts[word] = counts.get(word, 0) + one
    return counts


def with_pyspark(path: Path, small: Path) -> Timed:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark import SparkConf, SparkContext

    settings = {"ui.enabled": "false", "ui.showConsoleProgress": "false", "log.level": "ERROR"}
    settings |= {"driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1"}
    conf = SparkConf().setAll([(f"spark.{name}", value) for name, value in settings.items()])
    with SparkContext(f"local[{WORKERS}]", "wordcount", conf=conf) as spark:
        spark.addPyFile(__file__)

        def count(path: Path) -> dict[str, int]:
            return dict(spark.textFile(path.as_uri(), WORKERS).flatMap(words).reduceByKey(add).collect())

        count(small)
        return timed(count, path)


def with_dask(path: Path, small: Path) -> Timed:
    """On Dask's own process pool, which opens no socket."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    import dask.bag

    def count(path: Path) -> dict[str, int]:
        lines = dask.bag.read_text(str(path), blocksize=path.stat().st_size // (2 * WORKERS) + 1, encoding="utf-8")
        pairs = lines.map(words).flatten()
        totals = pairs.foldby(itemgetter(0), lambda total, pair: total + pair[1], 0, add, 0)
        return dict(totals.compute(scheduler="processes", pool=pool, chunksize=1))

    with ProcessPoolExecutor(WORKERS, get_context("spawn")) as pool:
        count(small)
        return timed(count, path)


def with_mrjob(path: Path) -> Timed:
    script = path.with_name("count_with_mrjob.py")
    script.write_text(MRJOB)

    def count(path: Path) -> dict[str, int]:
        options = ["--no-conf", "-q", "-r", "local", "--num-cores", str(WORKERS), "--no-bootstrap-mrjob"]
        lines = subprocess.check_output([sys.executable, script, *options, path]).splitlines()
        return dict(map(json.loads, line.split(b"\t")) for line in lines)

    return timed(count, path)


def wordcount(folder: Path, corpus: Path, copies: int = 80) -> dict[str, float]:
    """Count the words of copies of Moby Dick. Returns the seconds that each system took."""
    book, path = (corpus / "text/pg2701.txt").resolve(), (folder / "books.txt").resolve()
    path.write_bytes(book.read_bytes() * copies)
    once = Counter(filter(None, re.split(r"\W+", book.read_text(encoding="utf-8").lower())))
    assert once["the"] == 14620
    expected = {word: count * copies for word, count in once.items()}
    systems: list[tuple[str, str, Callable[[], Timed]]] = [
        ("pregel", "pregel", lambda: timed(lambda path: dict(mapreduce.run(WordCount, path, workers=WORKERS)), path)),
        ("plain loop", "re", lambda: timed(plain_loop, path)),
        ("PySpark", "pyspark", lambda: with_pyspark(path, book)),
        ("Dask bag", "dask", lambda: with_dask(path, book)),
        ("mrjob", "mrjob", lambda: with_mrjob(path)),
    ]
    print(f"Word count, {path.stat().st_size / 1e6:.0f} MB, {WORKERS} workers")
    seconds: dict[str, float] = {}
    for name, module, measure in systems:
        if not importlib.util.find_spec(module):
            print(f"  {name:<12}skipped: {module} is not installed")
            continue
        seconds[name], counts = measure()
        assert counts == expected, f"{name} counted wrongly"
        ratio = "" if name == "pregel" else f"   ours / theirs = {seconds['pregel'] / seconds[name]:.2f}"
        print(f"  {name:<12}{seconds[name]:7.2f} s{ratio}", flush=True)
    path.unlink()
    return seconds


class TotalSort(mapreduce.Sort):
    """Lines of a key, a tab and a payload. Each part takes a range of keys, so the parts are in order too."""

    def mapper(self, file, line):
        yield line[:10], line[11:]

    def partitioner(self, key, partitions):
        return ((ord(key[0]) - 97) * 26 + ord(key[1]) - 97) * partitions // 26**2


def write_records(path: Path, count: int) -> None:
    """Random lines of 100 bytes."""
    rng = np.random.default_rng(0)
    with open(path, "wb") as file:
        for start in range(0, count, 100_000):
            lines = rng.integers(97, 123, (min(100_000, count - start), 100), np.uint8)
            lines[:, 10], lines[:, 99] = ord("\t"), ord("\n")
            file.write(lines)


def check_sorted(path: Path, parts: list[Path]) -> None:
    with open(path, "rb") as lines:
        checksum = sum(map(crc32, lines))
    previous = b""
    for part in parts:
        with open(part, "rb") as lines:
            for line in lines:
                assert previous <= line[:10], f"{part} is out of order"
                previous, checksum = line[:10], checksum - crc32(line)
    assert checksum == 0, "the sort lost or changed lines"


def memory_of(pid: int, field: str) -> int:
    """`VmRSS` now, or its peak `VmHWM`, as Linux keeps them: no sample can miss the peak."""
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[0]) * 1024


def big_sort(folder: Path, size: int = 2_000_000_000, memory: str = "256M") -> dict[str, float]:
    """Sort random lines into a folder. Returns the seconds, and the most that a worker grew above its idle size."""
    path, output = folder / "unsorted.txt", folder / "sorted"
    write_records(path, size // 100)
    with mapreduce.Pipeline(WORKERS, memory) as pipeline:
        pipeline.run(TotalSort, [])  # an idle worker has imported the package
        pids = pipeline.group.pids
        idle = [memory_of(pid, "VmRSS") for pid in pids]
        stats = pipeline.run(TotalSort(backups=False), path, output).stats  # a backup may replace the processes
        peaks = [memory_of(pid, "VmHWM") - before for pid, before in zip(pids, idle, strict=True)]
    check_sorted(path, sorted(output.glob("part-*")))
    path.unlink()
    shutil.rmtree(output)
    print(f"Sort, {size / 1e6:.0f} MB, {WORKERS} workers, --memory {memory}: {stats.seconds:.1f} s")
    for rank, (before, peak) in enumerate(zip(idle, peaks, strict=True)):
        share = peak / budget(memory, WORKERS)
        print(f"  worker {rank}: {before >> 20} MB idle, at most {peak >> 20} MB more, {share:.2f} of the budget")
    return {"seconds": stats.seconds, "peak_bytes_above_idle": max(peaks)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="the folder of public data sets")
    parser.add_argument("--copies", type=int, default=80, help="of the book; 0 skips the word count")
    parser.add_argument("--sort-bytes", type=int, default=2_000_000_000, help="0 skips the sort")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.copies:
            wordcount(Path(scratch), given.corpus, given.copies)
        if given.sort_bytes:
            big_sort(Path(scratch), given.sort_bytes)
