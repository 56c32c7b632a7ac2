"""Converting anything that we read to JSONL, DocBin or episodes."""

import random
import re
from collections.abc import Collection, Iterable, Mapping
from itertools import chain, islice
from pathlib import Path

from spacy.tokens import DocBin

from ..data.episode_files import is_episode_file, read_episodes
from ..data.formats import find_files
from ..data.sampling import EpisodeSampler, select_labels
from ..data.types import Episode, Sentence
from ..errors import FewshotError
from ..pipeline.docbins import episode_shards
from ..pipeline.docs import gold_sentence, to_record
from ..pipeline.sources import read_docs, read_records
from .pipelines import load
from .writing import dumps, output_file, replacing

SAMPLED_EPISODES = 1000


def convert(source: Path, output: Path | None = None, *, base: str = "blank:en") -> int:
    """Write a DocBin if `output` ends in .spacy, or else our JSONL. Returns the count."""
    docs = read_docs(source, load(base).make_doc)
    with output_file(output) as file:
        if output is not None and output.suffix == ".spacy":
            file.write(DocBin(docs=docs).to_bytes())
        else:
            file.writelines(dumps(to_record(doc).to_json()).encode() + b"\n" for doc in docs)
    return len(docs)


def labelled_sentences(source: Path, base: str = "blank:en") -> list[Sentence]:
    """Any labelled file as sentences. A tokenised file keeps its own tokens."""
    records = read_records(source)
    loose = [record for record in records if record.sentence is None]
    tokenised = [record.sentence for record in records if record.sentence is not None]
    return [*tokenised, *map(gold_sentence, read_docs(loose, load(base).make_doc))]


def convert_to_episodes(
    source: Path,
    folder: Path,
    *,
    ways: int = 5,
    shots: int = 1,
    count: int | None = None,
    names: Mapping[str, str] | None = None,
    hold_out: Collection[str] = (),
    seed: int = 0,
    base: str = "blank:en",
) -> int:
    """Episode files are copied, up to `count`. From labelled sentences, episodes are sampled.

    A folder of episode files, such as two of Cross-DataSet's domains, is shuffled together.
    """
    if folder.exists() and not all(re.fullmatch(r"\d{5}\.spacy", p.name) for p in folder.iterdir()):
        raise FewshotError(f"{folder} holds other files than episodes. Choose another folder.")
    episodes: Iterable[Episode]
    files, rng = find_files(source), random.Random(seed)
    if all(map(is_episode_file, files)):
        episodes = chain.from_iterable(read_episodes(file, names) for file in files)
        if len(files) > 1:
            episodes = sorted(episodes, key=lambda _: rng.random())
        episodes = islice(episodes, count)
    else:
        sentences = select_labels(labelled_sentences(source, base), hold_out, keep=False)
        sampler = EpisodeSampler(sentences, ways, shots, names)
        episodes = (sampler.episode(rng) for _ in range(count or SAMPLED_EPISODES))
    with replacing(folder) as new:
        return episode_shards(episodes, new)
