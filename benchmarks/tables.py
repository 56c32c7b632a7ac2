"""Rewrite the docs' tables from the files in `benchmarks/results/`.

A table stands between `<!-- table: NAME -->` and `<!-- end -->`. Function NAME makes it.
"""

import re

from . import accuracy_tables, paper_tables, speed_tables, teaching
from .results import ROOT

TABLE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _rewritten(match: re.Match) -> str:
    modules = (accuracy_tables, paper_tables, speed_tables, teaching)
    make = next(getattr(module, match[2]) for module in modules if hasattr(module, match[2]))
    return f"{match[1]}{make()}\n{match[3]}"


if __name__ == "__main__":
    for page in (ROOT / "docs").glob("*.md"):
        page.write_text(TABLE.sub(_rewritten, page.read_text(encoding="utf-8")), encoding="utf-8")
