"""Few-NERD's episodes: sampled ones for training and dev, and the official ones for test."""

import random
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from spacy_fewshot.data.corpus import read_sentences
from spacy_fewshot.data.episode_files import read_episodes, read_names
from spacy_fewshot.data.sampling import EpisodeSampler
from spacy_fewshot.data.types import Episode, Sentence

Size = tuple[int, int]  # ways and shots
_sentences = lru_cache(4)(read_sentences)


@lru_cache(16)
def _sampler(source: Path, names: Path, size: Size) -> EpisodeSampler:
    return EpisodeSampler(_sentences(source), *size, read_names(names))


@dataclass(frozen=True)
class Mode:
    """INTER or INTRA, as a folder of `data`."""

    data: Path
    name: str

    @property
    def names(self) -> Path:
        return self.data / "labels.json"

    def file(self, part: str) -> Path:
        return self.data / self.name / f"{part}.jsonl.gz"

    def sentences(self, part: str) -> list[Sentence]:
        return _sentences(self.file(part))

    def sampled(self, part: str, size: Size, count: int, seed: int = 0) -> list[Episode]:
        sampler, rng = _sampler(self.file(part), self.names, size), random.Random(seed)
        return [sampler.episode(rng) for _ in range(count)]

    def test_file(self, size: Size) -> Path:
        return self.file("episodes_{}_{}".format(*size))

    def test(self, size: Size, count: int) -> list[Episode]:
        return list(islice(read_episodes(self.test_file(size), read_names(self.names)), count))
