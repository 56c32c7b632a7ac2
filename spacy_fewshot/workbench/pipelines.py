"""Building, opening and saving pipelines."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language

from ..data.formats.terms import Terms, read_terms
from ..data.labels import Labels
from ..data.texts import read_texts
from ..errors import FewshotError
from ..pipeline.pipe import FewshotPipe
from ..pipeline.sources import Examples, read_examples
from .saving import check_destination as check_destination
from .saving import save as save

TAGGERS = ("prompt_protonet", "proml_tagger")


def load(name: str | Path, lang: str | None = None) -> Language:
    """A saved pipeline's folder, an installed pipeline's name, or `blank:en`."""
    try:
        nlp = spacy.load(name)
    except (ImportError, OSError) as error:
        if str(name).startswith("blank:"):  # no such language, or its tokenizer needs a package
            raise FewshotError(f"{name} cannot be made. {error}") from error
        raise FewshotError(
            f"{name} is neither a saved pipeline, an installed one, nor a language as in blank:en."
        ) from error
    if lang not in (None, nlp.lang) and name != f"blank:{lang}":
        raise FewshotError(f"{name} is for {nlp.lang!r}, and --lang is {lang!r}. Leave one out.")
    return nlp


@cache
def load_once(name: str) -> Language:
    """`load`, remembered for the life of the process: for the workers of Spark and the like."""
    return load(name)


def base_name(base: str | Path | None, lang: str | None) -> str | Path:
    return base or f"blank:{lang or 'en'}"


def our_pipes(nlp: Language) -> list[FewshotPipe]:
    return [pipe for _, pipe in nlp.pipeline if isinstance(pipe, FewshotPipe)]


def our_tagger(nlp: Language) -> FewshotPipe:
    """The last of our components that writes entities."""
    taggers = [pipe for pipe in our_pipes(nlp) if pipe.head != "recognizer"]
    if not taggers or not taggers[-1].labels:
        raise FewshotError(f"The pipeline has no taught {' or '.join(TAGGERS)}. Run build first.")
    return taggers[-1]


def entity_labels(nlp: Language) -> list[str]:
    """The labels of the components that write entities, the last component's first."""
    pipes = [pipe for name, pipe in nlp.pipeline if "doc.ents" in nlp.get_pipe_meta(name).assigns]
    return list(dict.fromkeys(x for pipe in pipes[::-1] for x in getattr(pipe, "labels", ())))


def build(
    examples: Examples | None = None,
    *,
    base: str | Path | None = None,
    lang: str | None = None,
    labels: Labels | None = None,
    terms: Terms | None = None,
    partial: bool = False,
    unlabelled: Iterable[str] | str | Path | None = None,
    text_column: str | None = None,
    factory: str = "prompt_protonet",
    **config: Any,
) -> Language:
    """`base` with a taught component at its end. If it has that component, it learns more.

    Without a `base`, the pipeline is a blank one for `lang`, or for English.
    """
    if factory not in TAGGERS:
        raise FewshotError(f"There is no tagger {factory!r}. Choose from {', '.join(TAGGERS)}.")
    base = base_name(base, lang)
    nlp = load(base, lang)
    config = {key: value for key, value in config.items() if value is not None}
    if factory in nlp.component_names and config:
        nlp = spacy.load(base, config={"components": {factory: config}})
    pipe = (
        nlp.get_pipe(factory)
        if factory in nlp.component_names
        else nlp.add_pipe(factory, config=config)
    )
    assert isinstance(pipe, FewshotPipe)
    if examples is not None and text_column is not None:
        examples = read_examples(examples, nlp.make_doc, labels, text_column)
    if isinstance(unlabelled, str | Path) and text_column is not None:
        unlabelled = (row["text"] for row in read_texts([unlabelled], None, text_column))
    pipe.add_examples(examples, labels=labels, terms=terms, partial=partial, unlabelled=unlabelled)
    return nlp


def read_term_files(sources: Iterable[str]) -> dict[str, list[str]]:
    """Terms from `LABEL=words.txt` and from pattern files, together."""
    terms = defaultdict(list)
    for source in sources:
        name, _, path = source.partition("=")
        for label, term in read_terms({name: path} if path else source):
            terms[label].append(term)
    return dict(terms)


def load_or_build(source: str | Path, lang: str | None = None) -> Language:
    """A pipeline, or one built with the defaults from a file or folder of examples."""
    path = Path(source)
    is_examples = path.is_file() or (path.is_dir() and not (path / "config.cfg").exists())
    return build(path, lang=lang) if is_examples else load(source, lang)
