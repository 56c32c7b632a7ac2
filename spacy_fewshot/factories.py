"""The entry points. Every spaCy process imports this file, so the heavy imports are lazy."""

from collections.abc import Callable, Iterable
from inspect import Parameter, Signature
from typing import Any

from spacy.language import Language
from spacy.scorer import PRFScore
from spacy.tokens import Span
from spacy.training import Example
from spacy.util import registry
from thinc.api import Model

from .pipeline.annotations import STOCK_LABELS, read_chars, read_score
from .pipeline.options import Options
lazy from .pipeline.model import build_model
lazy from .pipeline.pipe import FewshotPipe

Span.set_extension("fewshot_score", getter=read_score, force=True)
Span.set_extension("fewshot_chars", getter=read_chars, force=True)

# Each setting's type and default. docs/reference.md says what they mean.
Settings = dict[str, tuple[Any, Any]]
COMMON: Settings = {
    "model": (Model, {"@architectures": "spacy_fewshot.Network.v1"}),
    "examples": (list[Any] | str | None, None),
    "labels": (list[str] | dict[str, str] | None, None),
    "terms": (dict[str, Any] | str | None, None),
    "unlabelled": (list[str] | str | None, None),
    "partial": (bool, False),
    "spans_key": (str | None, None),
    "split_tokens": (bool, True),
    "tune_steps": (int | None, None),
    "checkpoint": (str | None, None),
    "seed": (int, 0),
}
RECOGNIZER: Settings = {
    **COMMON,
    "threshold": (float | int | None, None),
    "scorer": (Callable | None, {"@scorers": "spacy_fewshot.boundary_scorer.v1"}),
}
TAGGER: Settings = {
    **COMMON,
    "threshold": (float | int | dict[str, float | int] | None, None),
    "overwrite": (bool | list[str], STOCK_LABELS),
    "scorer": (Callable | None, {"@scorers": "spacy.ner_scorer.v1"}),
}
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


def _register(factory: str, head: str, settings: Settings, **meta: Any) -> Callable:
    def make(nlp: Language, name: str, model: Model, **config: Any) -> Any:
        taught = {key: config.pop(key) for key in ("examples", "labels", "terms", "unlabelled")}
        pipe = FewshotPipe(nlp, name, model, head, Options(**config))
        if any(value is not None for value in taught.values()):
            pipe.set_examples(**taught)
        return pipe

    # spaCy checks a config against the factory's signature.
    types = {"nlp": Language, "name": str, **{key: type_ for key, (type_, _) in settings.items()}}
    kind = Parameter.POSITIONAL_OR_KEYWORD
    signature = Signature([Parameter(key, kind, annotation=x) for key, x in types.items()])
    make.__signature__, make.__annotations__ = signature, types  # type: ignore[attr-defined]
    defaults = {key: default for key, (_, default) in settings.items()}
    return Language.factory(factory, default_config=defaults, retokenizes=True, func=make, **meta)


make_span_recognizer = _register(
    "fewshot_span_recognizer",
    "recognizer",
    RECOGNIZER,
    assigns=["doc.spans"],
    default_score_weights={"spans_f": 1.0, "spans_p": 0.0, "spans_r": 0.0},
)
make_prompt_protonet = _register(
    "prompt_protonet", "protonet", {**TAGGER, "candidates": (str | None, None)}, **TAGGER_META
)
make_proml_tagger = _register("proml_tagger", "proml", TAGGER, **TAGGER_META)
