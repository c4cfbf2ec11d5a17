"""Which runs are being executed: an executor locks the byte at its run's key in the `-lock` file.

The system drops such a lock when its process dies, and a forked child does not inherit it, so no
process id, heartbeat or clock is involved. It belongs to the whole process, though, and closing any
descriptor of the file drops it. So each process opens the file once, and keeps a list of its own locks.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int, key: int) -> None:
        os.lseek(descriptor, key, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _unlock(descriptor: int, key: int) -> None:
        os.lseek(descriptor, key, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

    def _test(descriptor: int, key: int) -> None:
        _lock(descriptor, key)
        _unlock(descriptor, key)

else:
    import fcntl

    def _lock(descriptor: int, key: int) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, key)

    def _unlock(descriptor: int, key: int) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, key)

    def _test(descriptor: int, key: int) -> None:
        os.lseek(descriptor, key, os.SEEK_SET)
        os.lockf(descriptor, os.F_TEST, 1)

    os.register_at_fork(after_in_child=lambda: _forget_parents_locks())


@dataclass(slots=True)
class _LockFile:
    descriptor: int
    inode: tuple[int, int]
    held: set[int] = field(default_factory=set)
    users: int = 0


_files: dict[tuple[int, int], _LockFile] = {}
# Re-entrant, since the garbage collector unlocks an abandoned run wherever it finds it.
_mutex = threading.RLock()


def _forget_parents_locks() -> None:
    global _mutex
    _mutex = threading.RLock()
    while _files:
        os.close(_files.popitem()[1].descriptor)


class RunLocks:
    def __init__(self, journal: Path) -> None:
        self._path = f"{journal}-lock"

    def take(self, key: int) -> Callable[[], None] | None:
        """Lock a run and return the function that unlocks it, or `None` if someone has it."""
        with self._opened() as file:
            if key in file.held or not _succeeds(_lock, file, key):
                return None
            file.held.add(key)
            file.users += 1
            return partial(_give_back, file, key)

    def is_held(self, key: int) -> bool:
        with self._opened() as file:
            return key in file.held or not _succeeds(_test, file, key)

    @contextmanager
    def _opened(self) -> Iterator[_LockFile]:
        with _mutex:
            file = None
            with suppress(FileNotFoundError):
                file = _files.get(_inode(self._path))
            if file is None:
                descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
                file = _LockFile(descriptor, _inode(descriptor))
                _files[file.inode] = file
            file.users += 1
            try:
                yield file
            finally:
                _leave(file)


def _inode(file: str | int) -> tuple[int, int]:
    status = os.stat(file)
    return status.st_dev, status.st_ino


def _succeeds(action: Callable[[int, int], None], file: _LockFile, key: int) -> bool:
    try:
        action(file.descriptor, key)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _give_back(file: _LockFile, key: int) -> None:
    with _mutex:
        if _files.get(file.inode) is file:  # not in a forked child
            _unlock(file.descriptor, key)
            file.held.remove(key)
            _leave(file)


def _leave(file: _LockFile) -> None:
    file.users -= 1
    if not file.users:
        del _files[file.inode]
        os.close(file.descriptor)
