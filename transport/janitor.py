"""Kills a group's workers and removes its folder when the caller goes away, however it went.

Run as a script, with the folder as its argument. Each line of input lists the workers now alive, or says `done`; the
end of input means that the caller is gone. It is a process of its own because a worker in native code cannot notice.
"""

import os
import sys


def main(folder: str) -> None:
    if os.fork():
        os._exit(0)  # leave the caller's process tree, so that whatever kills the tree spares us
    workers: list[str] = []
    for line in sys.stdin:
        if line == "done\n":
            os._exit(0)
        workers = line.split()
    clean(folder, workers)


def clean(folder: str, workers: list[str]) -> None:
    # Imported here, because they would double the start-up that every job pays for and few need.
    import contextlib
    import shutil
    import signal
    import time

    for worker in workers:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(int(worker), signal.SIGKILL)
    for _ in range(100):  # a dying worker may still create a file
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            return
        time.sleep(0.02)


if __name__ == "__main__":
    main(sys.argv[1])
