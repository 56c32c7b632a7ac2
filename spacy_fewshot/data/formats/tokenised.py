"""Lists of words with tags or word offsets: Hugging Face's, GLiNER's, Few-NERD's and our own."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from ...errors import FewshotError
from ..labels import clean_label
from ..records import Record, from_words
from ..tags import is_io, prefixed, tags_to_mentions
from . import spans
from .files import Skips
from .rows import Rows, read_each

WORD_KEYS = ("words", "tokens", "tokenized_text", "token", "sentence", "text")
TAG_KEYS = ("ner_tags", "ner", "ents", "entities", "labels", "label", "tags", "spans")
# A tag that is missing, or that lacks its label.
NO_TAG = re.compile(r"-?|[BIESLU]-")


def from_tags(
    words: Sequence[str], columns: Sequence[Sequence[str]], io: Sequence[bool], where: str
) -> Record:
    """Each column of tags is a level of mentions, and so is each part of `B-ORG|B-LOC`."""
    mentions, unknown = set(), set()
    for column, is_plain in zip(columns, io, strict=True):
        unknown |= {i for i, tag in enumerate(column) if NO_TAG.fullmatch(tag)}
        stacks = (
            ["O"] if NO_TAG.fullmatch(tag) else re.split(r"\|(?=[BIESLU]-)", tag) for tag in column
        )
        for level in zip_longest(*stacks, fillvalue="O"):
            tags = []
            for word, tag in zip(words, level, strict=True):
                if (spelt := prefixed(tag, is_plain)) is None:
                    raise FewshotError(
                        f"{where}: {tag!r} is not a tag such as O or B-DRUG, at the word {word!r}."
                    )
                tags.append(spelt)
            mentions |= {
                (start, end, clean_label(x, where)) for start, end, x in tags_to_mentions(tags)
            }
    return from_words(words, sorted(mentions), where, unknown)


def _holds(value: Any, kind: type) -> bool:
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], kind)


def _words_key(row: dict[str, Any]) -> str | None:
    return next((key for key in WORD_KEYS if _holds(row.get(key), str) or row.get(key) == []), None)


def _tags_key(row: dict[str, Any]) -> str | None:
    """Named tags come before numbered ones, wherever a row has both."""
    lists = [key for key in TAG_KEYS if isinstance(row.get(key), list | tuple)]
    named = [key for key in lists if _holds(row[key], str) and any(map(_is_named_tag, row[key]))]
    return next(iter(named or lists), None)


def _is_named_tag(tag: Any) -> bool:
    return isinstance(tag, str) and prefixed(tag, io=False) is not None


def matches(row: dict[str, Any]) -> bool:
    words, tags = _words_key(row), _tags_key(row)
    if words is None or tags is None:
        return "support" in row and "query" in row
    # Beside a text, spans count its characters. GLiNER's and our own count words in any case.
    counts_words = words == "tokenized_text" or tags == "ner" or (words, tags) == ("words", "ents")
    has_tags = bool(row[tags]) and not spans.has_items(row[tags])
    return counts_words or has_tags or not spans.matches(row)


def _from_offsets(row: dict[str, Any], words: Sequence[str], key: str, where: str) -> Record:
    inclusive = key == "ner" or "tokenized_text" in row
    mentions = []
    for span in row[key]:
        start, end, labels, _ = spans.parts(span, where)
        if not 0 <= start < end + inclusive <= len(words):
            raise FewshotError(
                f"{where}: words {start} to {end} are no span of its {len(words)} words. "
                f"Under {key!r}, the end is {'inclusive' if inclusive else 'exclusive'}."
            )
        mentions += [(start, end + inclusive, clean_label(label, where)) for label in labels]
    unknown = (i for i in row.get("unknown", ()) if 0 <= i < len(words))
    return from_words(words, mentions, where, unknown)


def _tags(row: dict[str, Any]) -> list[str]:
    """A row's tags, if it has tags and not offsets."""
    given = row.get(_tags_key(row) or "", ())
    return [] if spans.has_items(given) else ["" if tag is None else str(tag) for tag in given]


def read(rows: Rows, skips: Skips) -> list[Record]:
    tags = [tag for _, row in rows for tag in _tags(row) if not NO_TAG.fullmatch(tag)]
    if tags and all(tag.lstrip("-").isdigit() for tag in tags):
        raise FewshotError(
            f"{rows[0][0]}: the tags are integers, and the file does not hold their names. Write "
            'the names in their place, as in "B-DRUG". A Hugging Face dataset has them in '
            'features["ner_tags"].feature.names.'
        )
    io = is_io(tags)
    if io and "O" not in tags and len(set(tags)) > 1:
        raise FewshotError(
            f"{rows[0][0]}: {sorted(set(tags))[:5]} are not entity tags such as O and B-DRUG."
        )

    def read_row(row: dict[str, Any], where: str) -> Iterator[Record]:
        if "support" in row:
            for part in (row["support"], row["query"]):
                for words, labels in zip(part["word"], part["label"], strict=True):
                    yield from_words(words, tags_to_mentions(labels), where)
            return
        words, own = row[_words_key(row) or ""], _tags(row)
        if not own:
            yield _from_offsets(row, words, _tags_key(row) or "", where)
        elif len(own) == len(words):
            yield from_tags(words, [own], [io], where)
        else:
            raise FewshotError(f"{where}: there are {len(words)} words and {len(own)} tags.")

    return read_each(rows, skips, read_row)
