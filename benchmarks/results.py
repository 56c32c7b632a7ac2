"""A JSONL file of results, which lets a long benchmark resume."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

Row = dict[str, Any]


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path

    def rows(self, **key: Any) -> list[Row]:
        lines = self.path.read_text(encoding="utf-8").splitlines() if self.path.exists() else []
        return [row for row in map(json.loads, lines) if key.items() <= row.items()]

    def row(self, key: Row, measure: Callable[[], Row]) -> Row:
        """The row with this key, measured only if the file lacks it."""
        if done := self.rows(**key):
            return done[0]
        row = json.loads(json.dumps(key | measure()), parse_float=lambda x: round(float(x), 3))
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")
        return row
