"""From a label as the user spells it to the plain words that the network reads."""

import re
from collections.abc import Iterable, Mapping

import regex

from ..errors import FewshotError

MAX_LABELS = 1000
MAX_NAME_WORDS = 32
SURROGATE = re.compile(r"[\ud800-\udfff]")
Labels = Iterable[str] | Mapping[str, str]


def plain_words(label: str) -> str:
    """`DRUG_NAME`, `drugName` and `drug-name` all give `drug name`."""
    spaced = re.sub(
        r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[^\W\d_])(?=\d)", " ", label
    )
    words = (
        regex.findall(r"[\p{L}\p{N}\p{M}]+|,", spaced.replace("İ", "I").lower()) or label.split()
    )
    return " ".join(words[:MAX_NAME_WORDS])


def clean_label(label: object, where: str) -> str:
    if not isinstance(label, str) or not label.strip():
        raise FewshotError(f"{where}: {label!r} is no label. A label is a string, and not blank.")
    if SURROGATE.search(label):
        raise FewshotError(f"{where}: the label {label!r} holds half of an emoji. Remove it.")
    return label.strip()


def label_names(labels: Labels) -> dict[str, str]:
    """Label to plain words, sorted by label."""
    if isinstance(labels, str):
        raise FewshotError(f"labels is the string {labels!r}. Give a list, as in [{labels!r}].")
    pairs = labels.items() if isinstance(labels, Mapping) else ((label, label) for label in labels)
    names = {
        clean_label(k, "labels"): plain_words(clean_label(v, f"labels[{k!r}]")) for k, v in pairs
    }
    if len(names) > MAX_LABELS:
        raise FewshotError(f"There are {len(names)} labels, and the limit is {MAX_LABELS}.")
    return dict(sorted(names.items()))
