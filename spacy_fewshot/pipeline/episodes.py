"""Training on Docs and running episodes."""

import random
from collections.abc import Mapping, Sequence
from typing import Protocol

from spacy.tokens import Doc, Span

from ..data.types import Episode, Sentence
from ..methods.tuning import split_long
from .docs import doc_to_episode, gold_sentence, is_episode
from .options import Options

SUPPORT_SENTENCES = 16
# The label of a gold span that is offered as a candidate, so that its type is not given away.
UNTYPED = "fewshot_untyped"


class EpisodeTagger(Protocol):
    @property
    def options(self) -> Options: ...

    def tag_episode(self, doc: Doc, reference: Doc) -> None: ...


def for_training(
    docs: Sequence[Doc], support: Sequence[Sentence], names: Mapping[str, str], raw_text: bool
) -> list[Episode]:
    """Each episode Doc, and the other Docs as one query against the component's own examples."""
    episodes = [doc_to_episode(doc, raw_text) for doc in docs if is_episode(doc)]
    wanted = {label: label for label in names}
    plain = (gold_sentence(doc, raw_text) for doc in docs if not is_episode(doc))
    query = [s.relabel(wanted) for s in plain if len(s.unknown) < len(s) or s.mentions]
    if query and wanted:
        support = split_long(support)
        support = random.sample(support, min(len(support), SUPPORT_SENTENCES))
        episodes.append(Episode(support, query, names))
    return episodes


def run(pipes: Sequence[EpisodeTagger], reference: Doc) -> Doc:
    """Fit each pipe on the episode's support set, and tag the query in a Doc without its gold."""
    words, spaces = [t.text for t in reference], [bool(t.whitespace_) for t in reference]
    doc = Doc(reference.vocab, words, spaces)
    # With nothing before it that finds spans, a classifier is scored on the gold ones.
    gold = [Span(doc, span.start, span.end, UNTYPED) for span in reference.ents]
    if (candidates := pipes[0].options.candidates) == "ents":
        doc.set_ents(gold)
    elif candidates:
        doc.spans[candidates] = gold
    for pipe in pipes:
        pipe.tag_episode(doc, reference)
    doc.set_ents([entity for entity in doc.ents if entity.label_ != UNTYPED])
    return doc
