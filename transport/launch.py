"""Worker processes on this machine, and the private folder that holds their sockets and scratch files."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from pregel import errors
from pregel.errors import WorkerError

# The worker imports the very package that the caller has. It never imports the caller's script.
_START = """
import sys
sys.path.insert(0, sys.argv[1])
import pregel
del sys.path[0]
from pregel.transport.worker import serve
serve(int(sys.argv[2]), *sys.argv[3:])
"""
_SOCKET_PATH_BYTES = 100  # the kernel's limit is 104 or 108


class LocalLauncher:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="pregel-"))
        self._workers: list[subprocess.Popen[bytes]] = []
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("janitor.py")), str(self.folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self._handle = os.open(self.folder, os.O_RDONLY)

    def address(self, name: str) -> str:
        path = self.folder / name
        if len(bytes(path)) > _SOCKET_PATH_BYTES:
            path = Path(f"/proc/{os.getpid()}/fd/{self._handle}", name)  # the same folder, by a short name
            if not path.parent.exists():
                raise WorkerError(f"the path {self.folder} is too long for a socket; set TMPDIR to a shorter one")
        return f"ipc://{path}"

    def start(self, size: int, caller: str) -> None:
        environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONHASHSEED": "0"}
        command = [sys.executable, "-P", "-c", _START, str(Path(errors.__file__).parent.parent)]
        for rank in range(size):
            arguments = [str(rank), str(self.folder), caller, self.address(f"w{rank}")]
            self._workers.append(
                subprocess.Popen(
                    [*command, *arguments], stdin=subprocess.DEVNULL, env=environment, start_new_session=True
                )
            )
            self._update_janitor()

    @property
    def pids(self) -> list[int]:
        return [worker.pid for worker in self._workers]

    def lost(self) -> dict[int, str]:
        """What happened to each worker that is no longer running, by rank."""
        reasons = {}
        for rank, worker in enumerate(self._workers):
            code = worker.poll()
            if code is not None:
                how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
                hint = " (the system does that when memory runs out)" if code == -signal.SIGKILL else ""
                reasons[rank] = f"worker {rank} died: process {worker.pid} {how}{hint}"
        return reasons

    def stop(self) -> None:
        """Kill the workers, and whatever they started."""
        for worker in self._workers:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(worker.pid, signal.SIGKILL)
        while self._workers:
            self._workers.pop().wait()
        self._update_janitor()

    def close(self) -> None:
        self.stop()
        os.close(self._handle)
        shutil.rmtree(self.folder, ignore_errors=True)
        self._janitor.communicate()

    def _update_janitor(self) -> None:
        assert self._janitor.stdin
        with contextlib.suppress(BrokenPipeError):
            self._janitor.stdin.write(" ".join(map(str, self.pids)).encode() + b"\n")
