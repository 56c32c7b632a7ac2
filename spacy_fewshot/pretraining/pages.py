"""Tokenised sentences written out as raw text: in paragraphs or lines, wrapped, with markup."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..data.types import Sentence
from ..data.words import split_at_marks
from .spacing import spaces_before

# Korean particles and suffixes after an apostrophe, which the data marks with their name.
SUFFIX = re.compile(
    r"(?<=\w\w)(에서는?|에게|에는|으로|까지|부터|[은는이가을를의에와과]|['’][a-zçğıöşü]+)$"
)
BETWEEN_SENTENCES = ([" "], [" "], ["  "], ["\n"], ["\n\n"], [" ", " ", "\n\n"], ["\n- "], ["\n* "])
MARKUP = (
    *((f"<{tag}>", f"</{tag}>") for tag in ("b", "i", "em", "u", "span", "strong", "code")),
    *((mark, mark) for mark in ("**", "*", "_", "`", '"', "'", "__")),
    *(("[", "]"), ("(", ")"), ("[[", "]]"), ('<a href="#">', "</a>"), ("{", "}")),
)


@dataclass(frozen=True)
class Style:
    """How an episode's text is written."""

    # As a tokenizer left it, with a space before each word.
    tokenised: bool = False
    suffixes_outside: bool = False
    # The chances that a mention is in markup, and that the space after a mark is left out.
    markup: float = 0.0
    crowding: float = 0.0

    @classmethod
    def draw(cls, rng: random.Random) -> Style:
        if rng.random() < 0.35:
            return cls(tokenised=True)
        markup, crowding = (0.35 * (rng.random() < 0.07) for _ in range(2))
        return cls(False, rng.random() < 0.6, markup, crowding)


class Page:
    """A text under construction, with its marks in characters."""

    def __init__(self, rng: random.Random, style: Style) -> None:
        self.rng, self.style, self.text = rng, style, ""
        self.marks: list[tuple[int, int, str]] = []
        self.unknown: list[tuple[int, int]] = []

    def write(self, text: str, label: str | None = None) -> None:
        if label is not None:
            self.marks.append((len(self.text), len(self.text) + len(text), label))
        self.text += text

    def _markup(self, sentence: Sentence) -> tuple[dict[int, str], dict[int, str]]:
        """What opens before some words and closes after some. It is no sign of a mention."""
        rng, opens, closes = self.rng, {}, {}
        others = [(i, i + 1, "") for i in rng.sample(range(len(sentence)), min(2, len(sentence)))]
        for start, end, _ in (*sentence.mentions, *others) if self.style.markup else ():
            if rng.random() < self.style.markup:
                opens[start], closes[end - 1] = rng.choice(MARKUP)
        return opens, closes

    def write_sentence(self, sentence: Sentence) -> None:
        words, style, starts, ends = sentence.words, self.style, [], []
        spaced = spaces_before(words, self.rng)
        if style.tokenised and any(spaced):
            spaced = [i > 0 for i in range(len(words))]
        opens, closes = self._markup(sentence)
        for i, word in enumerate(words):
            crowded = style.crowding and words[i - 1] in ",:;" and self.rng.random() < 0.7
            self.text += " " * (spaced[i] and not crowded) + opens.get(i, "")
            starts.append(len(self.text))
            ends.append(len(self.text) + len(word))
            self.text += word + closes.get(i, "")
        for start, end, label in sentence.mentions:
            suffix = SUFFIX.search(words[end - 1]) if style.suffixes_outside else None
            self.marks.append(
                (starts[start], ends[end - 1] - len(suffix[0] if suffix else ""), label)
            )
        self.unknown += [(starts[i], ends[i]) for i in sentence.unknown]

    def wrap(self, width: int) -> None:
        """Spaces become line breaks, so the marks stay where they are."""
        self.text = re.sub(rf"(?m)(?=.{{{width + 1}}})(.{{1,{width}}}\S) ", "\\1\n", self.text)

    def read(self, coverage: float = 1.0) -> Sentence:
        """The page as the network reads a user's example."""
        words = split_at_marks(self.text, self.marks)
        return replace(words.marked(self.marks, self.unknown), coverage=coverage)


def written(words: Sequence[str], rng: random.Random) -> str:
    pairs = zip(spaces_before(words, rng), words, strict=True)
    return "".join(" " * spaced + word for spaced, word in pairs)


def one_each(sentences: Sequence[Sentence], style: Style, rng: random.Random) -> Iterator[Sentence]:
    for sentence in sentences:
        page = Page(rng, style)
        page.write_sentence(sentence)
        yield page.read(sentence.coverage)


def documents(
    sentences: Sequence[Sentence], style: Style, rng: random.Random
) -> Iterator[Sentence]:
    """Several sentences to a page."""
    size = rng.choice((2, 3, 5, 8, 12))
    for first in range(0, len(sentences), size):
        page, between = Page(rng, style), rng.choice(BETWEEN_SENTENCES)
        for sentence in sentences[first : first + size]:
            separator = rng.choice(between)
            # Without its full stop, only a line break can tell where a sentence ends.
            page.write(separator if page.text[-1:] in ".!?。" or "\n" in separator else "\n")
            page.write_sentence(sentence)
        if rng.random() < 0.45:
            page.wrap(rng.randint(25, 100))
        yield page.read(sentences[first].coverage)
