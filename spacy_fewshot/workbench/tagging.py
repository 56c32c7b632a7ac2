"""Tagging a stream of texts."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, nullcontext
from multiprocessing import cpu_count

from spacy.language import Language
from spacy.tokens import Doc

from ..data.rows import Row, SourcedRow
from ..errors import FewshotError
from .tagged import Tagged
from .workers import tag_in_workers

BATCH_CHARACTERS = 200_000
WORKER_BATCH_ROWS = 256


def _batches(rows: Iterable[Row | str], max_length: int, size: int) -> Iterator[list[Row]]:
    batch, characters = [], 0
    for number, row in enumerate(rows, 1):
        row = {"text": row} if isinstance(row, str) else row
        if len(row["text"]) > max_length:
            place = f"Text {number}"
            if isinstance(row, SourcedRow):
                place = f"{row.origin.file}, line {row.origin.line}: the text"
            raise FewshotError(
                f"{place} has {len(row['text']):,} characters, and the pipeline's "
                f"max_length is {max_length:,}. Split it."
            )
        batch.append(row)
        characters += len(row["text"])
        if len(batch) == size or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def tag(
    nlp: Language, rows: Iterable[Row | str], n_process: int = 1, *, transient: bool = False
) -> Generator[tuple[Doc, Row]]:
    """Each row's Doc, with the row.

    With `transient`, memory stays flat, as the vocabulary forgets each batch's new words. A Doc is
    then valid only until the next is asked for, and nothing else may use `nlp` meanwhile.
    """
    if n_process == 1:
        batches = _batches(rows, nlp.max_length, nlp.batch_size)
        pairs = ([(row["text"], row) for row in batch] for batch in batches)
        tagged: Generator[Tagged] = (nlp.pipe(x, as_tuples=True) for x in pairs)
    else:
        batches = _batches(rows, nlp.max_length, WORKER_BATCH_ROWS)
        tagged = tag_in_workers(nlp, batches, n_process if n_process > 0 else cpu_count())
    with closing(tagged):
        for i, batch in enumerate(tagged):
            # The first batch's words stay, since the tokenizer fills its cache only outside a zone.
            with nlp.memory_zone() if transient and i else nullcontext():
                yield from batch
