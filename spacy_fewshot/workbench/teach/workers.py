"""The two threads that work behind the page: one picks passages, and one tunes."""

import logging
import threading
from collections.abc import Callable

from torch.nn.modules.module import register_module_forward_pre_hook

from .session import Session

logger = logging.getLogger(__name__)


class Worker:
    """Runs `step` when woken, and again for as long as it returns True."""

    def __init__(self, step: Callable[[], bool]) -> None:
        self.busy, self.failure = False, ""
        self._step, self._woken, self._stopped = step, threading.Event(), False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        while self._woken.wait() and not self._stopped:
            self._woken.clear()
            self.busy = True
            try:
                if self._step():
                    self._woken.set()
                self.failure = ""
            except Exception as error:  # answering goes on, and the next answer tries again
                logger.exception("Learning failed.")
                self.failure = f"Learning failed, and your answers are safe: {error}"
            self.busy = self._woken.is_set()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopped = True
        self._woken.set()
        self._thread.join()


class Workers:
    def __init__(self, session: Session) -> None:
        self._learner = session.learner
        # Both pause at their next layer during a refit, which then has the processor to itself.
        self._pausing = register_module_forward_pre_hook(self._learner.give_way)
        self.picking, self.tuning = Worker(session.pick), Worker(self._tune)
        self.wake()

    def _tune(self) -> bool:
        if needed := self._learner.needs_tuning():
            self._learner.tune()
            self.picking.wake()
        return needed

    def wake(self) -> None:
        self.picking.wake()
        self.tuning.wake()

    def stop(self) -> None:
        self.tuning.stop()
        self.picking.stop()
        self._pausing.remove()
