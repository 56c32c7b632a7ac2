"""spaCy's `TRAIN_DATA` and its like, written as Python literals. Nothing in the file is run."""

import ast
import re
import textwrap
from pathlib import Path

from .rows import Rows
from .unread import TO_JSONL, refuse

RECORD = re.compile(r"""\{\s*(['"])(entities|spans|text|tokens)\1\s*:""")
OFFSETS = re.compile(r"""\{\s*(['"])entities\1\s*:\s*\[\s*[(\[]\d+\s*,""")
ASSIGNED_LIST = re.compile(r"""\s*\w+\s*=\s*\[\s*[("']""")
MAX_CHARACTERS = 10_000_000


def looks_like(text: str) -> bool:
    return bool(ASSIGNED_LIST.match(text) or (OFFSETS if "](" in text else RECORD).search(text))


def rows(path: Path, text: str) -> Rows:
    """The items of each list that the file assigns or holds. An item may also have a line each."""
    if len(text) > MAX_CHARACTERS:
        refuse(path, f"Python source of over {MAX_CHARACTERS:,} characters", TO_JSONL)
    found: Rows = []
    try:
        for statement in ast.parse(textwrap.dedent(text).rstrip()).body:
            value = getattr(statement, "value", None)
            if not isinstance(value, ast.List | ast.Tuple | ast.Dict):
                continue
            items: list[ast.expr] = [value] if isinstance(value, ast.Dict) else value.elts
            if len(items) == 2 and [type(item) for item in items] == [ast.Constant, ast.Dict]:
                items = [value]
            # A list of plain strings is labels or raw texts, unless it has inline marks.
            if not all(isinstance(x, ast.Constant) and "](" not in str(x.value) for x in items):
                found += [(f"{path}, line {x.lineno}", ast.literal_eval(x)) for x in items]
    except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError) as error:
        cause = f" ({error.msg}, line {error.lineno})" if isinstance(error, SyntaxError) else ""
        refuse(path, f"Python source that is no plain list of examples{cause}", TO_JSONL)
    return found
