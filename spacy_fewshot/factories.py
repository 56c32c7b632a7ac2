"""The entry points. Every spaCy process imports this file, so the real imports wait for a call."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.scorer import PRFScore
from spacy.tokens import Span
from spacy.training import Example
from spacy.util import registry
from thinc.api import Model

from .pipeline.annotations import STOCK_LABELS, read_chars, read_score
from .pipeline.options import Options

if TYPE_CHECKING:
    from .pipeline.base import FewshotPipe

Span.set_extension("fewshot_score", getter=read_score, force=True)
Span.set_extension("fewshot_chars", getter=read_chars, force=True)

Examples = list[Any] | str | None
Labels = list[str] | dict[str, str] | None
Terms = dict[str, Any] | str | None
Threshold = float | int | dict[str, float | int] | None

COMMON = {
    "model": {"@architectures": "spacy_fewshot.Network.v1"},
    "examples": None,
    "labels": None,
    "terms": None,
    "partial": False,
    "threshold": None,
    "spans_key": None,
    "tune_steps": None,
    "checkpoint": None,
    "seed": 0,
}
TAGGER = {**COMMON, "overwrite": STOCK_LABELS, "scorer": {"@scorers": "spacy.ner_scorer.v1"}}
TAGGER_META: dict[str, Any] = {
    "assigns": ["doc.ents", "doc.spans", "token.ent_iob", "token.ent_type"],
    "default_score_weights": {"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
}


@registry.architectures("spacy_fewshot.Network.v1")
def make_model(
    settings: dict[str, Any] | None = None,
    losses: dict[str, Any] | None = None,
    head_speed: float = 10.0,
) -> Model:
    from .pipeline.model import build_model

    return build_model(settings, losses, head_speed)


def score_boundaries(examples: Iterable[Example], *, spans_key: str, **_: Any) -> dict[str, float]:
    """The span group against the reference's entities, with labels ignored."""
    score = PRFScore()
    for example in examples:
        if example.reference.has_annotation("ENT_IOB"):
            found, gold = example.predicted.spans.get(spans_key, ()), example.reference.ents
            score.score_set(*({(s.start_char, s.end_char) for s in x} for x in (found, gold)))
    return {"spans_p": score.precision, "spans_r": score.recall, "spans_f": score.fscore}


@registry.scorers("spacy_fewshot.boundary_scorer.v1")
def make_boundary_scorer() -> Callable[..., dict[str, float]]:
    return score_boundaries


def _taught(pipe: "FewshotPipe", examples: Examples, labels: Labels, terms: Terms) -> "FewshotPipe":
    if (examples, labels, terms) != (None, None, None):
        pipe.set_examples(examples, labels=labels, terms=terms)
    return pipe


@Language.factory(
    "fewshot_span_recognizer",
    assigns=["doc.spans"],
    default_config={**COMMON, "scorer": {"@scorers": "spacy_fewshot.boundary_scorer.v1"}},
    default_score_weights={"spans_f": 1.0, "spans_p": 0.0, "spans_r": 0.0},
)
def make_span_recognizer(
    nlp: Language,
    name: str,
    model: Model,
    examples: Examples,
    labels: Labels,
    terms: Terms,
    partial: bool,
    threshold: float | int | None,
    spans_key: str | None,
    tune_steps: int | None,
    checkpoint: str | None,
    seed: int,
    scorer: Callable | None,
) -> Any:
    from .pipeline.base import FewshotPipe

    options = Options(threshold, spans_key, tune_steps, checkpoint, seed, partial, scorer)
    return _taught(FewshotPipe(nlp, name, model, "recognizer", options), examples, labels, terms)


@Language.factory("prompt_protonet", default_config={**TAGGER, "candidates": None}, **TAGGER_META)
def make_prompt_protonet(
    nlp: Language,
    name: str,
    model: Model,
    examples: Examples,
    labels: Labels,
    terms: Terms,
    partial: bool,
    threshold: Threshold,
    spans_key: str | None,
    tune_steps: int | None,
    checkpoint: str | None,
    seed: int,
    scorer: Callable | None,
    overwrite: bool | list[str],
    candidates: str | None,
) -> Any:
    from .pipeline.base import FewshotPipe

    options = Options(
        threshold, spans_key, tune_steps, checkpoint, seed, partial, scorer, overwrite, candidates
    )
    return _taught(FewshotPipe(nlp, name, model, "protonet", options), examples, labels, terms)


@Language.factory("proml_tagger", default_config=TAGGER, **TAGGER_META)
def make_proml_tagger(
    nlp: Language,
    name: str,
    model: Model,
    examples: Examples,
    labels: Labels,
    terms: Terms,
    partial: bool,
    threshold: Threshold,
    spans_key: str | None,
    tune_steps: int | None,
    checkpoint: str | None,
    seed: int,
    scorer: Callable | None,
    overwrite: bool | list[str],
) -> Any:
    from .pipeline.base import FewshotPipe

    options = Options(
        threshold, spans_key, tune_steps, checkpoint, seed, partial, scorer, overwrite
    )
    return _taught(FewshotPipe(nlp, name, model, "proml", options), examples, labels, terms)
