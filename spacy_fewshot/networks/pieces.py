"""Words to word pieces, and the shape that an uncased encoder cannot see."""

import re
import unicodedata
from itertools import accumulate, pairwise

from tokenizers import Tokenizer

from ..data.types import Sentence

# Stands for the encoder's separator in a prompt. No text holds it: it is not valid Unicode.
SEPARATOR = "\udc00"
MAX_PIECES = 12
SHAPES = 20
CACHE_SIZE = 50_000
MAX_CHARACTERS = 100
# In a sentence's gaps: a word, and the words that are glued to it.
GLUED_RUN = re.compile(rb"(?s).\x00{0,31}")
# A word's piece ids, and its shape: plus `SHAPES` if it starts inside the last word's piece.
WordPieces = tuple[tuple[int, ...], int]


def shape(word: str) -> int:
    """A class of casing and digits, from 1 up. Special tokens have 0."""
    if word.isalpha():
        if word.islower():
            return 1
        if word.isupper():
            return 2 if len(word) == 1 else 3 if len(word) < 5 else 4
        return 5 if word.istitle() else 6
    if word.isdigit():
        return 6 + min(len(word), 6)
    has_digit, has_letter = any(map(str.isdigit, word)), any(map(str.isalpha, word))
    if not has_letter:
        return 13 if has_digit else 14
    if has_digit:
        return 15 if word.islower() else 16
    return 17 if word.islower() else 18 if word.isupper() else 19


def _stands_apart(before: str, word: str) -> bool:
    """A word after a mark gets the pieces that it has after a space. An emoji spoils no word."""
    if not before or unicodedata.category(word[:1] or " ") == "So":
        return True
    return not before.isalnum() and word.lower() != word.upper()


class Pieces:
    """A word has from one to `MAX_PIECES` pieces, which depend only on the words glued to it."""

    def __init__(self, tokenizer_json: str) -> None:
        self.json = tokenizer_json
        self._tokenizer = Tokenizer.from_str(tokenizer_json)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # a literal [SEP] stays text
        self.first, self.last = self._tokenizer.encode("").ids
        unknown = self._tokenizer.token_to_id(getattr(self._tokenizer.model, "unk_token", "") or "")
        self.unknown: int = self.last if unknown is None else unknown
        self._cache: dict[tuple[str, ...], list[WordPieces]] = {}

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Pieces, (self.json,)

    def vocabulary(self) -> dict[str, int]:
        return self._tokenizer.get_vocab()

    def __call__(self, word: str) -> WordPieces:
        return self._glued((word,))[0]

    def of(self, sentence: Sentence) -> list[WordPieces]:
        runs = (sentence.words[x.start() : x.end()] for x in GLUED_RUN.finditer(sentence.layout()))
        return [pieces for run in runs for pieces in self._glued(run)]

    def _glued(self, words: tuple[str, ...]) -> list[WordPieces]:
        found = self._cache.get(words)
        if found is None:
            if len(self._cache) >= CACHE_SIZE:
                self._cache.clear()
            found = self._cache[words] = self._split(words)
        return found

    def _split(self, words: tuple[str, ...]) -> list[WordPieces]:
        """Glued words are split together, as the encoder learnt them. A piece that spans several,
        such as `mp3` or two Chinese characters, is read once for each."""
        if words == (SEPARATOR,):
            return [((self.last,), 0)]
        pairs = pairwise(("", *words))
        short = [" " * _stands_apart(before, x) + x[:MAX_CHARACTERS] for before, x in pairs]
        encoding = self._tokenizer.encode("".join(short), add_special_tokens=False)
        pieces = list(zip(encoding.ids, encoding.offsets, strict=True))
        edges = pairwise(accumulate(map(len, short), initial=0))
        found = []
        for word, (start, end) in zip(words, edges, strict=True):
            own = [
                (piece, first) for piece, (first, last) in pieces if first < end and last > start
            ]
            ids = tuple(piece for piece, _ in own[:MAX_PIECES]) or (self.unknown,)
            continues = bool(own) and own[0][1] < start
            found.append((ids, shape(unicodedata.normalize("NFC", word)) + SHAPES * continues))
        return found
