"""Every output is written here: never over an input, and whole or not at all."""

import hashlib
import os
import shutil
import signal
import stat
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from .errors import FewshotError
from .merging import RollbackError, merge

STDIN = Path("-")
# Checksums of the outputs that we wrote into an input folder, which tell them from its inputs.
LEDGER = ".spacy-fewshot-outputs"
_inputs: ContextVar[tuple[Path, ...]] = ContextVar("inputs", default=())


@contextmanager
def protecting(*inputs: str | Path | None, output: Path | None) -> Iterator[None]:
    """Refuse `output` (None is stdout) if it is an input, and so any file written in the block.

    Inputs are files, folders and `STDIN`. Names of no file, such as `blank:en`, are passed over.
    """
    paths = [Path(os.path.expanduser(path)) for path in inputs if path]
    paths += [path.with_suffix(".txt") for path in paths if path.suffix == ".ann"]  # brat's text
    token = _inputs.set((*_inputs.get(), *paths))
    try:
        _refuse_input(output)
        yield
    finally:
        _inputs.reset(token)


def is_output(path: Path, folder: Path) -> bool:
    """Whether something at any depth in an input folder is ours, and so is not to be read.

    That is a saved pipeline, the file that stdout goes to, or an output that nobody has edited.
    """
    below = path.relative_to(folder)
    if any(is_pipeline(folder / part) for part in (below, *below.parents[:-1])):
        return True
    ledger = path.with_name(LEDGER)
    if ledger.is_file() and path.is_file():
        lines = ledger.read_bytes().splitlines()
        sums = [line[:64] for line in lines if line[66:] == os.fsencode(path.name)]
        if sums and _checksum(path) in sums:
            return True
    return _identity(path) == _identity(sys.stdout) is not None


def is_pipeline(folder: Path) -> bool:
    return (folder / "config.cfg").is_file() and (folder / "meta.json").is_file()


def refuse_existing(path: Path | None) -> None:
    """For files that users correct by hand, whose work a second run would destroy."""
    if path is not None and path.is_file():
        raise FewshotError(f"{path} exists and may hold your corrections. Choose another name.")


def _identity(file: Path | IO) -> tuple[int, int] | None:
    """The same for every spelling of a file or folder. Pipes and devices have none."""
    with suppress(AttributeError, OSError, ValueError):
        status = os.stat(file if isinstance(file, Path) else file.fileno())
        if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
            return status.st_dev, status.st_ino
    return None


def _checksum(path: Path) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest().encode()


def _refuse_input(output: Path | None) -> None:
    if (target := _identity(output or sys.stdout)) is None:
        return
    for given in _inputs.get():
        paths: Iterable[Path] = [given]
        if output is not None and output.is_file() and given.is_dir():
            paths = given.rglob("*")
        for path in paths:
            same = _identity(sys.stdin if path == STDIN else path) == target
            if same and (path == given or not is_output(path, given)):
                raise FewshotError(
                    f"The output ({output or 'stdout'}) is also an input "
                    f"({'stdin' if path == STDIN else path}). Choose another output."
                )


def _stop(number: int, _: Any) -> None:
    raise SystemExit(128 + number)


def _remove(scratch: str) -> None:
    for folder, _, _ in os.walk(scratch):  # it may hold a copy of a read-only folder
        with suppress(OSError):
            os.chmod(folder, 0o700)
    shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _scratch(near: Path) -> Iterator[Path]:
    """A hidden folder in `near` or its nearest existing parent. It goes even on SIGTERM."""
    near = next(folder for folder in (near, *near.parents) if folder.exists())
    may_handle = threading.current_thread() is threading.main_thread()
    handles = may_handle and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    scratch = None
    try:
        if handles:
            signal.signal(signal.SIGTERM, _stop)
        scratch = tempfile.mkdtemp(prefix=".spacy-fewshot-", dir=near)
        yield Path(scratch)
    except RollbackError:
        scratch = None  # it holds the only copy of some old files
        raise
    finally:
        while scratch and os.path.exists(scratch):
            with suppress(SystemExit, KeyboardInterrupt):  # the work is over, so finish tidying
                _remove(scratch)
                break
        if handles:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _settle(new: Path, old: Path) -> None:
    """Put `new` on the disk, with the permissions of the file that it will replace."""
    with new.open("rb+") as file:
        os.fsync(file.fileno())
    if old.is_file():
        shutil.copymode(old, new)


def _note(new: Path, path: Path, ledger: Path) -> None:
    """Enter `new` in the ledger, if `path`, where it is going, lies in an input folder."""
    if any(given.resolve() in path.parents for given in _inputs.get()):
        with ledger.open("ab") as file:
            file.write(b"%s  %s\n" % (_checksum(new), os.fsencode(path.name)))


@contextmanager
def output_file(path: Path | None) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` if the block succeeds. None is stdout."""
    _refuse_input(path)
    if path is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif path.is_dir():
        raise FewshotError(f"{path} is a folder. Name a file.")
    elif path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as file:
            yield file
    else:
        path = path.resolve()
        with _scratch(path.parent) as scratch:
            new = scratch / "new"
            with new.open("wb") as file:
                yield file
            _settle(new, path)
            path.parent.mkdir(parents=True, exist_ok=True)
            _note(new, path, path.with_name(LEDGER))
            os.replace(new, path)


@contextmanager
def output_folder(folder: Path, stale: Iterable[Path] = ()) -> Iterator[Path]:
    """An empty folder whose files all go into `folder` if the block succeeds, or else none does.

    `stale` names, relative to `folder`, files of an earlier output to remove. All others stay.
    """
    folder = folder.resolve()
    if folder.exists() and not folder.is_dir():
        raise FewshotError(f"{folder} is a file. Name a folder.")
    is_fixed = os.path.ismount(folder) or not os.access(folder.parent, os.W_OK)
    with _scratch(folder if is_fixed else folder.parent) as scratch:
        new = scratch / "new"
        new.mkdir()
        yield new
        written = [path.relative_to(new) for path in new.rglob("*") if path.is_file()]
        stale = [name for name in stale if (folder / name).is_file() and name not in written]
        for name in (*written, *stale):
            _refuse_input(folder / name)
        for name in written:
            _settle(new / name, folder / name)
            if not is_pipeline(new):
                _note(new / name, folder / name, (new / name).with_name(LEDGER))
        if folder.exists():
            merge(new, folder, stale, scratch)
        else:
            folder.parent.mkdir(parents=True, exist_ok=True)
            os.replace(new, folder)


def write_files(folder: Path, files: Mapping[str, bytes], stale: Iterable[str] = ()) -> None:
    """Write all these files into `folder` and remove the `stale` ones, or change nothing."""
    with output_folder(folder, map(Path, stale)) as new:
        for name, data in files.items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).write_bytes(data)
