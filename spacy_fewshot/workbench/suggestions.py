"""Picking passages to correct in an editor or a labelling tool."""

from collections.abc import Iterable

from spacy.language import Language
from spacy.tokens import Doc

from ..data.rows import Row
from ..errors import FewshotError
from .choosing import Chooser
from .guessing import Guesser
from .passages import read_passages
from .pipelines import our_tagger
from .pool import Pool

# The network reads this many words, or twice as many passages as were asked for.
READ_WORDS = 40_000
MOST_SUGGESTIONS = 2000


def suggest(
    nlp: Language,
    texts: Iterable[str | Row],
    count: int = 30,
    seed: int = 0,
    *,
    label: str | None = None,
) -> list[Doc]:
    """Up to `count` passages of `texts`, most useful first, tagged with our guesses.

    `texts` are strings, or the rows of `read_texts`. `label` aims at that label alone.
    """
    if count < 1:
        raise FewshotError(f"count is {count}. Ask for one passage or more.")
    count = min(count, MOST_SUGGESTIONS)
    tagger = our_tagger(nlp)
    assert tagger.state is not None
    names, support = tagger.state.names, tagger.sentences
    if label is not None and label not in names:
        raise FewshotError(f"There is no label {label!r}. The labels are {', '.join(names)}.")
    pool = Pool(read_passages(texts), seed)
    taught = read_passages(example.text for example in tagger.support_set.examples)
    closed = pool.ids(passage.text for passage in taught)
    if len(closed) == len(pool):
        raise FewshotError("The text has no sentence that is not already an example.")
    chooser, guesser = Chooser(pool), Guesser(tagger, tagger.state)
    likeness = chooser.likeness(names if label is None else {label: names[label]}, support)
    unread = chooser.unread(likeness, closed)
    chooser.read(guesser, unread, READ_WORDS)
    while len(chooser.readings) < min(2 * count, len(pool) - len(closed)):
        chooser.read(guesser, unread, READ_WORDS // 10)
    chosen = chooser.rank(guesser, support, likeness, closed, count)
    return list(nlp.pipe(pool.passages[i].text for i in chosen))
