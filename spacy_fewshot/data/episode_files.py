"""The published episode files: Few-NERD's, its indexed form, and Cross-DataSet's."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..errors import FewshotError
from .corpus import json_lines, open_bytes, open_text, read_sentences, reading
from .formats import json_rows
from .formats.files import read_text
from .labels import label_names, plain_words
from .tags import tags_to_mentions
from .types import Episode, Sentence, labels_of

EPISODE_START = re.compile(r'\s*\{\s*("[^"]*":\s*\[\s*\{\s*)?"(support|query|batch|types)":')


def _sentences(words: Sequence[Sequence[str]], tags: Sequence[Sequence[str]]) -> list[Sentence]:
    return [Sentence(tuple(w), tags_to_mentions(t)) for w, t in zip(words, tags, strict=True)]


def _parts(path: Path) -> Iterator[tuple[list[Sentence], list[Sentence], Sequence[str]]]:
    if ".json" in path.suffixes:  # Cross-DataSet: {domain: [{"support": ..., "batch": ...}]}
        with reading(path), open_text(path) as file:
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
    except FewshotError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise FewshotError(
            f"{path}: episode {count + 1} is in neither Few-NERD's layout nor Cross-DataSet's."
        ) from error


def is_episode_file(path: Path) -> bool:
    if not {".json", ".jsonl"} & set(path.suffixes):
        return False
    with reading(path), open_bytes(path) as file:
        return EPISODE_START.match(file.read(5000).decode("utf-8-sig", "replace")) is not None


def read_names(path: Path | None) -> dict[str, str]:
    """A JSON object from label to plain words."""
    if path is None:
        return {}
    names = [value for _, value in json_rows.values(path, read_text(path))]
    if len(names) != 1 or not isinstance(names[0], dict):
        raise FewshotError(f'{path} must hold one JSON object, as in {{"PER": "person"}}.')
    return label_names(names[0])
