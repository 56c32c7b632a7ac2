"""Words to word pieces, and the shape that an uncased encoder cannot see."""

import unicodedata

from tokenizers import Tokenizer

# Stands for the encoder's separator in a prompt. No text holds it: it is not valid Unicode.
SEPARATOR = "\udc00"
MAX_PIECES = 12
SHAPES = 20
CACHE_SIZE = 50_000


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


class Pieces:
    """Splits one word at a time, so a word's pieces never depend on its neighbours."""

    def __init__(self, tokenizer_json: str) -> None:
        self.json = tokenizer_json
        self._tokenizer = Tokenizer.from_str(tokenizer_json)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # a literal [SEP] stays text
        self.first, self.last = self._tokenizer.encode("").ids
        unknown = getattr(self._tokenizer.model, "unk_token", None)
        self.unknown: int = self._tokenizer.get_vocab().get(unknown or "", self.last)
        self._cache: dict[str, tuple[tuple[int, ...], int]] = {}

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Pieces, (self.json,)

    def __call__(self, word: str) -> tuple[tuple[int, ...], int]:
        """The word's piece ids, from one to `MAX_PIECES` of them, and its shape."""
        found = self._cache.get(word)
        if found is None:
            if len(self._cache) >= CACHE_SIZE:
                self._cache.clear()
            found = self._cache[word] = self._split(word)
        return found

    def _split(self, word: str) -> tuple[tuple[int, ...], int]:
        if word == SEPARATOR:
            return (self.last,), 0
        ids = self._tokenizer.encode(" " + word[:100], add_special_tokens=False).ids
        return tuple(ids[:MAX_PIECES]) or (self.unknown,), shape(unicodedata.normalize("NFC", word))
