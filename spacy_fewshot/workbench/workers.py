"""Tagging batches in other processes.

`nlp.pipe(n_process=...)` would do, but it hangs if its stream ends early, as on an error or a
signal, and its workers' vocabularies grow without end.
"""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor

from spacy.language import Language
from spacy.tokens import Doc
from spacy.tokens.underscore import Underscore

from ..data.rows import Row
from .tagged import Tagged

_nlp: Language  # a worker's own


def _start(nlp: Language, extensions: tuple) -> None:
    global _nlp
    _nlp = nlp
    Underscore.load_state(extensions)


def _tag(texts: list[tuple[str, int]]) -> list[tuple[bytes, int]]:
    with _nlp.memory_zone():
        return [(doc.to_bytes(), i) for doc, i in _nlp.pipe(texts, as_tuples=True)]


def tag_in_workers(nlp: Language, batches: Iterable[list[Row]], count: int) -> Generator[Tagged]:
    """Each batch's Docs and rows, in order. A Doc is made only when it is asked for."""

    def docs(batch: list[Row], result: Future) -> Iterator[tuple[Doc, Row]]:
        for data, i in result.result():
            yield Doc(nlp.vocab).from_bytes(data), batch[i]

    pool = ProcessPoolExecutor(count, initializer=_start, initargs=(nlp, Underscore.get_state()))
    waiting: deque[Tagged] = deque()
    try:
        for batch in batches:
            texts = [(row["text"], i) for i, row in enumerate(batch)]
            waiting.append(docs(batch, pool.submit(_tag, texts)))
            if len(waiting) > 2 * count:
                yield waiting.popleft()
        yield from waiting
    finally:
        pool.shutdown(cancel_futures=True)
