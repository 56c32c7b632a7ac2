"""Choosing the default method's threshold on episodes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from spacy.language import Language

from spacy_fewshot.data.types import Episode
from spacy_fewshot.pipeline import episodes as running
from spacy_fewshot.pipeline.docs import episode_to_doc
from spacy_fewshot.scores import f1

THRESHOLDS = (0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)


def best_threshold(nlp: Language, episodes: Iterable[Episode]) -> float:
    """In one pass: entities are chosen best first, so a lower threshold only adds to them."""
    pipe: Any = nlp.get_pipe("prompt_protonet")
    found, gold = [], 0
    with pipe.using_threshold(min(THRESHOLDS)):
        for episode in episodes:
            reference = episode_to_doc(episode, nlp.vocab)
            wanted = {(x.start, x.end, x.label) for x in reference.ents}
            entities = running.run([pipe], reference).ents
            found += [(x._.fewshot_score, (x.start, x.end, x.label) in wanted) for x in entities]
            gold += len(wanted)
    scores, right = np.array(found).reshape(-1, 2).T
    return max(THRESHOLDS, key=lambda x: f1(right[scores >= x].sum(), (scores >= x).sum(), gold))
