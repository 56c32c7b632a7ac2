"""Moving several files into a folder as one step, for `outputs`.

The folder itself stays, since it may hold the user's files or be their working directory. While
its files are moved, a copy made of hard links stands in at its path. So that path always shows
all the old files or all the new ones, even if the process is killed.
"""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from .errors import FewshotError

AT_FDCWD, EXCHANGE = -100, 2


class RollbackError(FewshotError):
    """Old files could not be moved back, and lie in the scratch folder."""


def exchange(first: Path, second: Path) -> None:
    """Swap two paths in one system call, which Linux and macOS have."""
    a, b = os.fsencode(first), os.fsencode(second)
    libc = ctypes.CDLL(None, use_errno=True)
    if sys.platform == "darwin":
        failed = libc.renamex_np(a, b, EXCHANGE)
    else:
        failed = libc.renameat2(AT_FDCWD, a, AT_FDCWD, b, EXCHANGE)
    if failed:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(first))


def _entries(new: Path, folder: Path) -> Iterator[Path]:
    """What to move from `new`: files, and whole subfolders that `folder` lacks."""
    for path in sorted(new.iterdir()):
        old = folder / path.name
        if not old.is_dir() or old.is_symlink():
            yield Path(path.name)
        elif path.is_dir():
            yield from (path.name / name for name in _entries(path, old))
        else:
            raise FewshotError(f"{old} is a folder, where a file has to go. Move it away.")


def merge(new: Path, folder: Path, stale: Iterable[Path], scratch: Path) -> None:
    """Move the files of `new` into `folder`, and the `stale` ones out of it."""
    stale = [name for name in stale if (folder / name).parent.resolve() == (folder / name).parent]
    names, status = [*_entries(new, folder), *stale], folder.stat()
    aside, old = scratch / "aside", scratch / "old"
    moves: list[tuple[Path, Path]] = []
    try:
        if sys.platform != "win32" and scratch.parent != folder:
            with suppress(AttributeError, OSError):  # not every file system can link and swap
                shutil.copytree(folder, aside, symlinks=True, copy_function=os.link)
                exchange(folder, aside)
        real = folder if os.path.samestat(folder.stat(), status) else aside
        for name in names:
            (old / name).parent.mkdir(parents=True, exist_ok=True)
            for source, target in ((real / name, old / name), (new / name, real / name)):
                if os.path.lexists(source):
                    moves.append((source, target))
                    os.replace(source, target)
        if real == aside:
            exchange(folder, aside)
    except BaseException:
        _roll_back(moves, folder, status, scratch)
        raise
    for name in stale:
        with suppress(OSError):
            if name.parent.name:
                (folder / name.parent).rmdir()  # if that left it empty


def _roll_back(
    moves: list[tuple[Path, Path]], folder: Path, status: os.stat_result, scratch: Path
) -> None:
    aside = scratch / "aside"
    is_aside = not os.path.samestat(folder.stat(), status)
    if not is_aside and any(aside in target.parents for _, target in moves):
        return  # interrupted just after the last swap: the new files are all in place
    try:
        for source, target in reversed(moves):
            if not os.path.lexists(source):
                os.replace(target, source)
        if is_aside:
            exchange(folder, aside)
    except OSError as error:
        if not is_aside:  # or else the stand-in stays, with all the old files
            raise RollbackError(
                f"{folder} could not be restored ({error}). "
                f"Copy the files of {scratch / 'old'} back into it."
            ) from error
