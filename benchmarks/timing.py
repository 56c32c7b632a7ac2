"""Clocks, and the texts and pipeline that the speed benchmark times."""

import json
import random
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import spacy
import torch
from spacy.language import Language

from spacy_fewshot.data.datasets import Dataset
from spacy_fewshot.data.records import Record

from .scoring import CROSSNER_MIT, as_json, datasets

# Linux's own count of the process's peak resident memory, in MB.
PEAK = (
    "def peak(): return int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1024"
)


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """The best of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def words_a_second(
    tag: Callable[[Sequence[str]], Any], texts: Sequence[str], repeats: int = 3
) -> float:
    return sum(len(text.split()) for text in texts) / seconds(lambda: tag(texts), repeats)


def through_pipe(nlp: Language, texts: Sequence[str]) -> float:
    return words_a_second(lambda batch: list(nlp.pipe(batch)), texts)


def in_new_process(code: str, *args: object) -> list[float]:
    """The numbers that the code prints. It may call `peak()`."""
    command = [sys.executable, "-c", f"{PEAK}\n{code}", *map(str, args)]
    return [float(x) for x in subprocess.check_output(command, text=True).split()]


def taught(support: Sequence[Record], factory: str = "prompt_protonet", **config: Any) -> Language:
    nlp = spacy.blank("en")
    nlp.add_pipe(factory, config={"examples": as_json(support), **config})
    return nlp


def write_records(path: Path, records: Sequence[Record]) -> Path:
    path.write_text("\n".join(map(json.dumps, as_json(records))), encoding="utf-8")
    return path


@dataclass
class Bench:
    """One run. `share` scales every amount of work, for a quick check that it runs."""

    data: Path
    results: Path
    scratch: Path
    share: float = 1.0

    def scaled(self, amount: int) -> int:
        return max(round(amount * self.share), 1)

    def figures(self) -> dict[str, float]:
        return json.loads(self.results.read_text()) if self.results.exists() else {}

    def note(self, names: str | Sequence[str], measure: Callable[[], Any]) -> None:
        """Measure and write down a figure, or several, unless the results have it."""
        several = [names] if isinstance(names, str) else names
        if set(several) <= set(self.figures()):
            return
        values = [measure()] if isinstance(names, str) else measure()
        new = {name: round(value, 2) for name, value in zip(several, values, strict=True)}
        print(new, flush=True)
        self.results.write_text(json.dumps(self.figures() | new, indent=1) + "\n")

    @cached_property
    def domains(self) -> list[Dataset]:
        return datasets(self.data, "test", only=CROSSNER_MIT)

    @cached_property
    def texts(self) -> list[str]:
        texts = [record.text for domain in self.domains for record in domain.scored[:400]]
        return random.Random(0).sample(texts, self.scaled(2000))

    @cached_property
    def short_text(self) -> str:
        return min(self.texts, key=lambda text: abs(len(text.split()) - 20))

    @cached_property
    def support(self) -> list[Record]:
        return random.Random(0).sample(self.domains[0].train, self.scaled(30))

    @cached_property
    def saved(self) -> Path:
        """The default pipeline, taught by `support`."""
        if not (folder := self.scratch / "pipeline").exists():
            taught(self.support).to_disk(folder)
        return folder

    @cached_property
    def nlp(self) -> Language:
        return spacy.load(self.saved)
