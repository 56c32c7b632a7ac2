"""Putting trained stages together."""

from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language

from ..errors import FewshotError

RECOGNIZER = "fewshot_span_recognizer"


def assemble(
    recognizer: Path | None = None,
    classifier: Path | None = None,
    proml: Path | None = None,
    *,
    tune_steps: int | None = None,
    settings: dict[str, Any] | None = None,
) -> Language:
    """A pipeline of the given checkpoints, not yet taught.

    A recognizer and a classifier are Ji and Kong's system. In evaluation a classifier alone types
    gold spans. `settings` override the last component's, such as `radius` or `neighbours`.
    """
    stages: list[tuple[str, Path | None, dict[str, Any]]] = [
        (RECOGNIZER, recognizer, {"tune_steps": tune_steps}),
        ("prompt_protonet", classifier, {"candidates": RECOGNIZER}),
        ("proml_tagger", proml, {"tune_steps": tune_steps}),
    ]
    stages = [stage for stage in stages if stage[1] is not None]
    if not stages or (proml and len(stages) > 1):
        raise FewshotError("Give a recognizer, a classifier or both; or else a ProML checkpoint.")
    stages[-1][2]["model"] = {"settings": settings}
    nlp = spacy.blank("en")
    for factory, checkpoint, config in stages:
        nlp.add_pipe(factory, config={"checkpoint": str(checkpoint), **config})
    return nlp
