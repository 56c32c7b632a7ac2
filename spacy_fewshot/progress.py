"""The progress bar."""

import threading
from collections.abc import Iterable

from tqdm import tqdm


class Progress(tqdm):
    """Shown on a terminal, once a job has taken two seconds."""

    # tqdm's own lock would fix multiprocessing's start method, and its monitor is a thread.
    _lock = threading.RLock()
    monitor_interval = 0

    def __init__(
        self, steps: Iterable, title: str, total: int | None = None, hidden: bool = False
    ) -> None:
        super().__init__(steps, title, total, disable=hidden or None, leave=False, delay=2)
