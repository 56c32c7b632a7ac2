"""Token tags in any common scheme (IO, IOB1, BIO, BIOES, BMES, BILUO) to mentions."""

import re
from collections.abc import Iterable, Sequence

from .types import Mention

PREFIXED = re.compile(r"([BIESLUM]|[bi](?=-))[-_](.+)")
SUFFIXED = re.compile(r"(.+)[-_]([BIESLU])")
BARE = frozenset("BIESLUM")
# The label of mentions whose tags are a bare B and I.
UNNAMED = "ENTITY"


def is_tag(cell: str) -> bool:
    """Whether a cell is a tag by its looks alone, as the labels of the IO scheme are not."""
    return cell == "O" or cell in BARE or bool(PREFIXED.fullmatch(cell) or SUFFIXED.fullmatch(cell))


def is_io(tags: Iterable[str]) -> bool:
    """Whether a file's tags are plain labels, with nothing to say where a mention begins."""
    named = [is_tag(tag) for tag in tags if tag != "O"]
    return 2 * sum(named) < len(named)


def prefixed(tag: str, io: bool) -> str | None:
    """The tag as `O` or as in `B-DRUG`, or None if it is no tag of its file's scheme."""
    if tag == "O" or (PREFIXED.fullmatch(tag) and not io):
        return tag
    if io:
        return f"I-{tag}"
    if match := SUFFIXED.fullmatch(tag):
        return f"{match[2]}-{match[1]}"
    return f"{tag}-{UNNAMED}" if tag in BARE else None


def tags_to_mentions(tags: Sequence[str]) -> tuple[Mention, ...]:
    """A tag without a prefix, as in IO, continues a run of its label."""
    mentions: list[Mention] = []
    is_open = False
    for i, tag in enumerate(tags):
        if tag == "O":
            is_open = False
            continue
        prefix, label = match.groups() if (match := PREFIXED.fullmatch(tag)) else ("I", tag)
        prefix = prefix.upper()
        if is_open and prefix in "IMEL" and mentions[-1].label == label:
            mentions[-1] = mentions[-1]._replace(end=i + 1)
        else:
            mentions.append(Mention(i, i + 1, label))
        is_open = prefix in "BIM"
    return tuple(mentions)
