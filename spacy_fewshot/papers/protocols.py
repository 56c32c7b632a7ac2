"""Episode and low-resource evaluation, as the two papers define them."""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Span

from ..data.labels import plain_words
from ..data.sampling import support_set
from ..data.types import Episode, Mention, Sentence, labels_of
from ..errors import FewshotError
from ..pipeline import episodes as running
from ..pipeline.docs import episode_to_doc
from ..progress import Progress
from ..scores import f1, interval
from ..workbench.pipelines import our_pipes

Scores = dict[str, Any]


def count_errors(found: Collection[Mention], gold: Collection[Mention]) -> Counter[str]:
    """A hit has the same start, end and type. A miss has either a wrong type or a wrong span."""
    extents = {mention[:2] for mention in gold}
    hits = len(set(found) & set(gold))
    placed = sum(mention[:2] in extents for mention in found)
    wrong = {"wrong_type": placed - hits, "wrong_span": len(found) - placed}
    return Counter(found=len(found), gold=len(gold), hits=hits, **wrong)


def count_spans(found: Collection[Mention], gold: Collection[Mention]) -> dict[str, int]:
    """Extents alone, whatever their type."""
    extents = {mention[:2] for mention in gold}
    return {"spans_found": len(found), "spans_hits": sum(x[:2] in extents for x in found)}


def _mentions(spans: Iterable[Span]) -> list[Mention]:
    return [Mention(span.start, span.end, span.label_) for span in spans]


def count_episode(nlp: Language, episode: Episode) -> Counter[str]:
    """Run our components of `nlp` on one episode. The query's gold is only read to count."""
    if not (pipes := our_pipes(nlp)):
        raise FewshotError("The pipeline has no component of spacy-fewshot.")
    reference = episode_to_doc(episode, nlp.vocab)
    doc, gold = running.run(pipes, reference), _mentions(reference.ents)
    counts = count_errors(_mentions(doc.ents), gold)
    if pipes[0].head == "recognizer":
        counts.update(count_spans(_mentions(doc.spans[pipes[0].spans_key]), gold))
    return counts


def count_episodes(nlp: Language, episodes: Iterable[Episode]) -> list[Counter[str]]:
    return [count_episode(nlp, e) for e in Progress(episodes, "Episodes")]


def evaluate_episodes(nlp: Language, episodes: Iterable[Episode]) -> Scores:
    return summarise(count_episodes(nlp, episodes))


def summarise(rows: Sequence[Counter[str]]) -> Scores:
    """`f1` pools all episodes, as Few-NERD does. `mean_f1` is Cross-DataSet's mean over them."""
    if not rows:
        raise FewshotError("There is no episode to score.")
    counts = np.array([[row["hits"], row["found"], row["gold"]] for row in rows])
    each, total = f1(*counts.T), sum(rows, Counter())
    scores = {
        "episodes": len(rows),
        "f1": f1(*counts.sum(0)),
        "f1_interval": interval(counts),
        "mean_f1": each.mean(),
        "mean_f1_margin": 1.96 * each.std() / len(rows) ** 0.5,
        "deviation": each.std(),
        "wrong_span": 100 * total["wrong_span"] / max(total["found"], 1),
        "wrong_type": 100 * total["wrong_type"] / max(total["found"], 1),
    }
    if "spans_found" in total:
        scores["span_f1"] = f1(total["spans_hits"], total["spans_found"], total["gold"])
    return {key: np.round(value, 2).tolist() for key, value in scores.items()}


def evaluate_low_resource(
    nlp: Language,
    pool: Sequence[Sentence],
    test: Sequence[Sentence],
    shots: int,
    runs: int = 10,
    names: Mapping[str, str] | None = None,
) -> Scores:
    """`runs` support sets drawn from `pool`, each against the rest of `test`."""
    words = {label: (names or {}).get(label) or plain_words(label) for label in labels_of(pool)}
    supports = (support_set(pool, shots, random.Random(run)) for run in range(runs))
    episodes = (Episode(s, [x for x in test if x not in s], words) for s in supports)
    return evaluate_episodes(nlp, episodes)
