"""Episodes in DocBins, one Doc each, in shards that `spacy train` can stream."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from spacy.tokens import DocBin
from spacy.util import minibatch
from spacy.vocab import Vocab

from ..data.episode_files import read_episodes
from ..data.types import Episode
from .docs import doc_to_episode, episode_to_doc, is_episode
from .sources import read_docbin

SHARD_EPISODES = 250
SHARD_NAME = re.compile(r"\d{5}\.spacy")


def episode_shards(episodes: Iterable[Episode], folder: Path) -> int:
    """Write `folder/00000.spacy` and so on. Returns the number of episodes."""
    folder.mkdir(parents=True, exist_ok=True)
    count = 0
    for i, shard in enumerate(minibatch(episodes, SHARD_EPISODES)):
        vocab = Vocab()
        docs = (episode_to_doc(episode, vocab) for episode in shard)
        DocBin(["ORTH", "ENT_IOB", "ENT_TYPE"], docs=docs).to_disk(folder / f"{i:05}.spacy")
        count += len(shard)
    return count


def load_episodes(source: Path, names: Mapping[str, str] | None = None) -> Iterator[Episode]:
    """From a folder of shards, or a published episode file."""
    if not source.is_dir():
        return read_episodes(source, names)
    docs = (doc for shard in sorted(source.glob("*.spacy")) for doc in read_docbin(shard))
    return map(doc_to_episode, filter(is_episode, docs))
