"""An output folder: a `part-NNNNN` file from each task, then `_SUCCESS`.

Workers write their own parts under `_temporary`, and the caller renames those of the committed attempts.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from pregel.datasets.files import URL, filesystem, public_url
from pregel.datasets.writers import Columns, writer_for
from pregel.errors import InputError


class OutputFolder:
    """A folder on a file system that the caller and the workers share."""

    def __init__(self, name: str, path: str) -> None:
        self.name = name
        self._path = path

    @staticmethod
    def at(location: str | os.PathLike[str]) -> "OutputFolder":
        name = os.fspath(location)
        return _RemoteFolder(name) if URL.match(name) else OutputFolder(name, str(Path(name).expanduser().absolute()))

    def check(self) -> None:
        with self._writing():
            if self._exists():
                raise InputError(f"the output folder {self.name} already exists; remove it or choose another name")

    def create(self) -> None:
        self.check()
        with self._writing():
            self._make(self._path)  # of two jobs that race for a local folder, one fails here
            self._make(f"{self._path}/_temporary")

    @contextlib.contextmanager
    def filling(self) -> Iterator[None]:
        """Create the folder, and remove it again unless the block ends without an exception."""
        self.create()
        try:
            yield
        except BaseException:
            self.abort()
            raise

    def stage_table(self, columns: Columns, suffix: str) -> str:
        """On a worker: write a part in the format that `suffix` names, and return the name to `commit` it by."""
        attempt = f"table-{os.urandom(8).hex()}{suffix}"
        write = writer_for(attempt)
        with self.stage(attempt) as stream:
            write(columns, stream)
        return attempt

    @contextlib.contextmanager
    def stage(self, attempt: str) -> Iterator[IO[bytes]]:
        """On a worker: a part that nobody sees until it is committed. The part keeps the attempt's suffix."""
        with self._writing(), self._open(f"{self._path}/_temporary/{attempt}") as stream:
            yield stream

    def commit(self, attempts: Sequence[str]) -> None:
        with self._writing():
            for number, attempt in enumerate(attempts):
                part = f"part-{number:05}{os.path.splitext(attempt)[1]}"
                self._move(f"{self._path}/_temporary/{attempt}", f"{self._path}/{part}")
            self._remove(f"{self._path}/_temporary")
            self._open(f"{self._path}/_SUCCESS").close()

    def abort(self) -> None:
        """Remove the folder that `create` made."""
        with contextlib.suppress(OSError):
            self._remove(self._path)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot write {self.name}: {error.strerror or error}") from None

    def _exists(self) -> bool:
        return os.path.lexists(self._path)

    def _make(self, path: str) -> None:
        os.makedirs(path)

    def _open(self, path: str) -> IO[bytes]:
        return open(path, "wb")

    def _move(self, path: str, target: str) -> None:
        os.rename(path, target)

    def _remove(self, path: str) -> None:
        shutil.rmtree(path)


class _RemoteFolder(OutputFolder):
    """A folder at a URL. An object store renames by copying on the server, so no part passes through the caller."""

    def __init__(self, url: str) -> None:
        self._system, path = filesystem(url)
        super().__init__(public_url(url), path.rstrip("/"))

    def _exists(self) -> bool:
        return bool(self._system.get_file_info(self._path).type.name != "NotFound")

    def _make(self, path: str) -> None:
        self._system.create_dir(path)

    def _open(self, path: str) -> IO[bytes]:
        stream: IO[bytes] = self._system.open_output_stream(path, compression=None)
        return stream

    def _move(self, path: str, target: str) -> None:
        self._system.move(path, target)

    def _remove(self, path: str) -> None:
        self._system.delete_dir(path)
