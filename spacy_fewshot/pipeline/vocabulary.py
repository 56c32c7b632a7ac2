"""Keeping the words that a pipeline has read out of its saved vocabulary."""

from collections.abc import Iterable

from spacy.language import Language
from spacy.strings import StringStore

# By a store's id, the owner of the memory of the strings that it no longer lists.
_unlisted: dict[int, StringStore] = {}


def unlist_words(nlp: Language, texts: Iterable[str]) -> None:
    """Stop saving the words of `texts` and of all that `nlp` has read. Labels and vectors stay.

    spaCy cannot remove a string, and live Docs need theirs. But a store saves its list of strings
    and looks them up in a separate map, so we shorten the list and keep the map whole.
    """
    vocab, strings = nlp.vocab, nlp.vocab.strings
    for text in texts:  # their words may be in a loaded store without having been read since
        nlp.tokenizer(text)
    read = {x for w in vocab for x in (w.orth_, w.lower_, w.norm_, w.prefix_, w.suffix_)}
    labels = {label for _, pipe in nlp.components for label in getattr(pipe, "labels", ())}
    kept = dict.fromkeys(x for x in strings if x not in read or x in labels or vocab.has_vector(x))
    known = (strings[key] for key in strings._map)  # type: ignore[attr-defined]
    hidden = StringStore([x for x in known if x not in kept])
    strings._reset_and_load(kept)
    for key, address in hidden._map.items():  # type: ignore[attr-defined]
        strings._map[key] = address  # type: ignore[attr-defined]
    _unlisted[id(strings)] = hidden
