"""Training on Docs and running episodes."""

import random
from collections.abc import Sequence
from typing import TYPE_CHECKING

from spacy.tokens import Doc

from ..data.types import Episode
from ..methods.tuning import split_long
from .annotations import Scored
from .docs import QUERY, doc_to_episode, gold_sentence, is_episode
from .support_set import SupportSet

if TYPE_CHECKING:
    from .base import FewshotPipe

SUPPORT_SENTENCES = 16


def for_training(docs: Sequence[Doc], support_set: SupportSet) -> list[Episode]:
    """Each episode Doc, and the other Docs as one query against the component's own examples."""
    episodes = [doc_to_episode(doc) for doc in docs if is_episode(doc)]
    wanted = {label: label for label in support_set.names}
    plain = (gold_sentence(doc) for doc in docs if not is_episode(doc))
    query = [s.relabel(wanted) for s in plain if len(s.unknown) < len(s) or s.mentions]
    if query and wanted:
        support = split_long(support_set.sentences)
        support = random.sample(support, min(len(support), SUPPORT_SENTENCES))
        episodes.append(Episode(support, query, support_set.names))
    return episodes


def run(pipes: Sequence["FewshotPipe"], episode_doc: Doc) -> Doc:
    """Fit each pipe on the episode's support set, and tag the query in a Doc without its gold."""
    episode = doc_to_episode(episode_doc)
    doc = Doc(episode_doc.vocab, words=[token.text for token in episode_doc])
    queries = [doc[span.start : span.end] for span in episode_doc.spans[QUERY]]
    if candidates := pipes[0].options.candidates:
        # With no recognizer before it, a classifier is scored on gold spans.
        doc.spans[candidates] = [doc[span.start : span.end] for span in episode_doc.ents]
    for pipe in pipes:
        found: list[list[Scored]] = pipe.search(pipe.fit(episode.support, episode.names), queries)
        pipe.set_annotations([doc], [[span for spans in found for span in spans]])
    return doc
