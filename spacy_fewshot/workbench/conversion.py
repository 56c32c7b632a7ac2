"""Converting anything that we read to JSONL, DocBin or episodes."""

import random
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import chain, islice
from pathlib import Path

from spacy.tokens import DocBin

from .. import outputs
from ..data.episode_files import is_episode_file, read_episodes
from ..data.formats import find_files
from ..data.sampling import EpisodeSampler, select_labels
from ..data.types import Episode, Sentence
from ..errors import FewshotError
from ..pipeline.alignment import to_doc
from ..pipeline.docbins import SHARD_NAME, episode_shards
from ..pipeline.docs import gold_sentence
from ..pipeline.sources import read_docs, read_examples, read_records
from .pipelines import base_name, load
from .writing import choose_format, open_output, write_json

SAMPLED_EPISODES = 1000
BY_SUFFIX = {".jsonl": ["jsonl"], ".ndjson": ["jsonl"], ".json": ["json"], ".spacy": ["docbin"]}


def convert(
    source: Path,
    output: Path | None = None,
    *,
    base: str | None = None,
    lang: str | None = None,
    text_column: str | None = None,
) -> int:
    """Write our JSONL, a JSON list of the same rows, or a DocBin. Returns the count."""
    with outputs.protecting(source, base, output=output):
        output_format = choose_format(output, by_suffix=BY_SUFFIX)
        # JSON needs a tokenizer only for a mark that seems to cut a word.
        nlp = cache(lambda: load(base_name(base, lang), lang))
        if base or lang:
            nlp()
        records = read_examples(source, lambda text: nlp().make_doc(text), text_column=text_column)
        with open_output(output) as file:
            if output_format == "docbin":
                file.write(DocBin(docs=(to_doc(x, nlp().make_doc) for x in records)).to_bytes())
            else:
                write_json(file, (x.to_json() for x in records), output_format == "json")
    return len(records)


def labelled_sentences(
    source: Path, base: str | None = None, lang: str | None = None
) -> list[Sentence]:
    """Any labelled file as sentences. A tokenised file keeps its own tokens."""
    records = read_records(source)
    loose = [record for record in records if record.sentence is None]
    tokenised = [record.sentence for record in records if record.sentence is not None]
    docs = read_docs(loose, load(base_name(base, lang), lang).make_doc)
    return [*tokenised, *map(gold_sentence, docs)]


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
    base: str | None = None,
    lang: str | None = None,
) -> int:
    """Episode files are copied, up to `count`. From labelled sentences, episodes are sampled.

    A folder of episode files, such as two of Cross-DataSet's domains, is shuffled together.
    """
    with outputs.protecting(source, base, output=folder):
        shards = [Path(x.name) for x in folder.glob("*") if x.name != outputs.LEDGER]
        if not all(SHARD_NAME.fullmatch(shard.name) for shard in shards):
            raise FewshotError(f"{folder} holds other files than episodes. Choose another folder.")
        episodes: Iterable[Episode]
        files, rng = find_files(source), random.Random(seed)
        if all(map(is_episode_file, files)):
            episodes = chain.from_iterable(read_episodes(file, names) for file in files)
            if len(files) > 1:
                episodes = sorted(episodes, key=lambda _: rng.random())
            episodes = islice(episodes, count)
        else:
            sentences = select_labels(labelled_sentences(source, base, lang), hold_out, keep=False)
            sampler = EpisodeSampler(sentences, ways, shots, names)
            episodes = (sampler.episode(rng) for _ in range(count or SAMPLED_EPISODES))
        with outputs.output_folder(folder, stale=shards) as new:
            return episode_shards(episodes, new)
