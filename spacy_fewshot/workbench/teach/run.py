"""Starting and stopping `teach`."""

import threading
import warnings
import webbrowser
from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from spacy.language import Language

from ...data.rows import Row
from ...errors import FewshotError, FewshotWarning
from ...pipeline.scripts import check_script
from .. import pipelines
from ..passages import read_passages
from ..pool import MOST_PASSAGES, Pool
from .api import Api
from .server import listen
from .session import Session
from .workers import Workers


def teach(
    nlp: Language,
    texts: Iterable[str | Row],
    output: Path,
    folder: Path,
    labels: Mapping[str, str],
    port: int = 0,
    browser: bool = True,
) -> int:
    """Serves the page until Ctrl+C, and returns the number of answers. Tuning may still run."""
    pipelines.check_destination(folder)
    pool = Pool(read_passages(texts))
    if pool.total > MOST_PASSAGES:
        message = f"Of {pool.total:,} passages, a random {MOST_PASSAGES:,} are used."
        warnings.warn(message, FewshotWarning, stacklevel=2)
    output.parent.mkdir(parents=True, exist_ok=True)
    real = output.resolve()
    try:
        lock = FileLock(real.with_name(f".{real.name}.lock")).acquire(timeout=0)
    except Timeout as error:
        raise FewshotError(
            f"Another teach is writing {output}. Use its page, or choose another output."
        ) from error
    with lock:
        session = Session(nlp, pool, output)
        check_script((x.text for x in pool.passages[:100]), session.pipe.network.settings)
        session.add_labels(labels)
        if len(labels) == 1 and len(session.labels) > 1:
            session.aim(next(iter(labels)).strip())
        # Guessing, picking and tuning run side by side, and each has torch's threads to itself.
        torch.set_num_threads(max(torch.get_num_threads() // 3, 1))
        saving = threading.Lock()
        server, address = listen(Api(session, Workers(session), folder, saving), port)
        print(f"Teach at {address}\nAnswers go to {output}. Press Ctrl+C to stop.", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run()
        with saving, session.lock:
            return len(session.file.answers)
