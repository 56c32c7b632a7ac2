"""Token tags in any common scheme (IO, IOB1, BIO, BIOES, BILUO) to mentions."""

import re
from collections.abc import Sequence

from .types import Mention

PREFIXED = re.compile(r"([BIESLU])-(.+)")


def tags_to_mentions(tags: Sequence[str]) -> tuple[Mention, ...]:
    """A tag without a prefix, as in IO, continues a run of its label."""
    mentions: list[Mention] = []
    is_open = False
    for i, tag in enumerate(tags):
        if tag == "O":
            is_open = False
            continue
        prefix, label = match.groups() if (match := PREFIXED.fullmatch(tag)) else ("I", tag)
        if is_open and prefix in "IEL" and mentions[-1].label == label:
            mentions[-1] = mentions[-1]._replace(end=i + 1)
        else:
            mentions.append(Mention(i, i + 1, label))
        is_open = prefix in "BI"
    return tuple(mentions)
