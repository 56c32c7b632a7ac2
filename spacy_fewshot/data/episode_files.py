"""The published episode files: Few-NERD's, its indexed form, and Cross-DataSet's."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import FewshotError
from .corpus import json_lines, open_text, read_sentences
from .labels import plain_words
from .tags import tags_to_mentions
from .types import Episode, Sentence, labels_of


def _sentences(words: Sequence[Sequence[str]], tags: Sequence[Sequence[str]]) -> list[Sentence]:
    return [Sentence(tuple(w), tags_to_mentions(t)) for w, t in zip(words, tags, strict=True)]


def _parts(path: Path) -> Iterator[tuple[list[Sentence], list[Sentence], Sequence[str]]]:
    if ".json" in path.suffixes:  # Cross-DataSet: {domain: [{"support": ..., "batch": ...}]}
        with open_text(path) as file:
            domains = json.load(file)
        for row in (row for rows in domains.values() for row in rows):
            parts = (row["support"], row["batch"])
            support, query = (_sentences(x["seq_ins"], x["seq_outs"]) for x in parts)
            yield support, query, labels_of(support)
        return
    test: list[Sentence] = []
    for row in json_lines(path):
        parts = (row["support"], row["query"])
        if isinstance(row["support"], dict):
            support, query = (_sentences(x["word"], x["label"]) for x in parts)
        else:  # line numbers of the test sentences beside the file
            test = test or read_sentences(path.with_name("test.jsonl.gz"))
            support, query = ([test[i] for i in part] for part in parts)
        yield support, query, row["types"]


def read_episodes(path: Path, names: Mapping[str, str] | None = None) -> Iterator[Episode]:
    """`names` gives plain words for labels; the others are read as they are spelt."""
    count = 0
    try:
        for support, query, labels in _parts(path):
            words = {x: (names or {}).get(x) or plain_words(x) for x in sorted(labels)}
            count += 1
            yield Episode(support, query, words)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise FewshotError(
            f"{path}: episode {count + 1} is in neither Few-NERD's layout nor Cross-DataSet's "
            f"({error!r})."
        ) from error


def is_episode_file(path: Path) -> bool:
    if not {".json", ".jsonl"} & set(path.suffixes):
        return False
    with open_text(path) as file:
        return '"support"' in file.read(2000)


def read_names(path: Path | None) -> dict[str, Any]:
    """A JSON object from label to plain words."""
    return json.loads(path.read_text(encoding="utf-8-sig")) if path else {}
