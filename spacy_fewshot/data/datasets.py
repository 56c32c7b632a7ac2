"""A labelled dataset with fixed support sets, for calibrating and for benchmarks.

It is a folder with `train`, `dev` and `test` (.jsonl.gz) and `supports.json`, which maps a number
of shots to lists of lines of `train`. `labels.json`, if there is one, maps labels to plain words. A
line is our JSONL, or tokenised: `words` and `ents`, and `"spaces": false` for unspaced scripts.
"""

import json
import random
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

from .corpus import json_lines
from .records import Mark, Record


def _record(row: dict[str, Any]) -> Record:
    if "text" in row:
        marks = [Mark(span["start"], span["end"], span["label"]) for span in row["spans"]]
        return Record(row["text"], tuple(sorted(marks)))
    space = " " * row.get("spaces", True)
    starts = [0, *accumulate(len(word) + len(space) for word in row["words"])]
    marks = [Mark(starts[a], starts[b] - len(space), label) for a, b, label in row["ents"]]
    return Record(space.join(row["words"]), tuple(sorted(marks)))


def only_labels(records: Sequence[Record], labels: Collection[str]) -> list[Record]:
    return [replace(x, marks=tuple(m for m in x.marks if m.label in labels)) for x in records]


@dataclass
class Dataset:
    folder: Path
    split: str = "test"
    # Score a random sample of about this many characters.
    limit: int | None = None

    @property
    def name(self) -> str:
        return self.folder.name

    def _read(self, part: str) -> list[Record]:
        return [*map(_record, json_lines(self.folder / f"{part}.jsonl.gz"))]

    @cached_property
    def train(self) -> list[Record]:
        return self._read("train")

    @cached_property
    def scored(self) -> list[Record]:
        records = self._read(self.split)
        if self.limit is None:
            return records
        random.Random(0).shuffle(records)
        sizes = accumulate((len(record.text) for record in records), initial=0)
        return [x for x, size in zip(records, sizes, strict=False) if size < self.limit]

    @cached_property
    def names(self) -> dict[str, str]:
        if (path := self.folder / "labels.json").exists():
            return dict(sorted(json.loads(path.read_text(encoding="utf-8")).items()))
        return {x: x for x in sorted({m.label for record in self.train for m in record.marks})}

    def supports(self, shots: int) -> list[list[Record]]:
        if shots == 0:
            return [[]]
        lines = json.loads((self.folder / "supports.json").read_text(encoding="utf-8"))
        return [[self.train[i] for i in support] for support in lines.get(str(shots), ())]

    def single_labels(self) -> list[str]:
        """By frequency in `train`: the commonest label, and those one and two thirds down."""
        counts = Counter(label for x in self.train for label in {m.label for m in x.marks})
        ranked = sorted((x for x in counts if counts[x] >= 5), key=lambda x: (-counts[x], x))
        return list(dict.fromkeys(ranked[len(ranked) * third // 3] for third in range(3)))

    def five_positives(self, label: str, seed: int = 0) -> list[Record]:
        holding = [x for x in only_labels(self.train, [label]) if x.marks]
        return random.Random(seed).sample(holding, 5)

    def terms(self, most: int | None = None) -> dict[str, list[str]]:
        """For each label, so many of its mentions in `train`."""
        terms: dict[str, dict[str, None]] = {}
        for record in random.Random(0).sample(self.train, len(self.train)):
            for start, end, label in record.marks:
                terms.setdefault(label, {})[record.text[start:end]] = None
        return {label: list(words)[:most] for label, words in terms.items()}


def find_datasets(folder: Path, split: str, limit: int | None = None) -> list[Dataset]:
    """The dataset in `folder`, or those under it."""
    return [Dataset(x.parent, split, limit) for x in sorted(folder.glob("**/supports.json"))]
