"""Telling the user when a text is in a script that the encoder cannot read."""

import re
import warnings
from collections.abc import Iterable

from ..errors import FewshotWarning
from ..networks.settings import Settings

NOT_LATIN = re.compile(r"[^\W\d_\x00-\u02ff\u1e00-\u1eff]")
SAMPLE_CHARACTERS = 2000


def _is_unreadable(text: str) -> bool:
    text = text[:SAMPLE_CHARACTERS]
    return not text.isascii() and 2 * len(NOT_LATIN.findall(text)) > sum(map(str.isalpha, text))


def check_script(texts: Iterable[str], settings: Settings) -> None:
    if settings.latin_only and any(map(_is_unreadable, texts)):
        warnings.warn(
            "Some text is in a script that the English model cannot read, so its entities will be "
            'poor. Set checkpoint="multilingual".',
            FewshotWarning,
            stacklevel=3,
        )
