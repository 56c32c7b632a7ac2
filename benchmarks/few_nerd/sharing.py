"""Sharing work out between processes, so that none of it is done twice."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path

from filelock import FileLock, Timeout


def make_once(makers: Mapping[Path, Callable[[], object]]) -> None:
    """Make each path unless it exists. Those that other processes are making are awaited last."""
    for blocking, (path, make) in product((False, True), makers.items()):
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(Timeout), FileLock(path.with_suffix(".lock"), blocking=blocking):
            if not path.exists():
                make()
