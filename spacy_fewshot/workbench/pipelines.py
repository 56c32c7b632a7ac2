"""Building, opening and saving pipelines."""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language

from ..data.formats.terms import Terms, read_terms
from ..data.labels import Labels
from ..errors import FewshotError
from ..pipeline.base import FewshotPipe
from ..pipeline.sources import Examples
from .writing import replacing

TAGGERS = ("prompt_protonet", "proml_tagger")


def load(name: str | Path) -> Language:
    """A saved pipeline's folder, an installed pipeline's name, or `blank:en`."""
    try:
        return spacy.load(name)
    except (ImportError, OSError) as error:
        raise FewshotError(
            f"{name} is neither a saved pipeline, an installed one, nor a language as in blank:en."
        ) from error


@cache
def load_once(name: str) -> Language:
    """`load`, remembered for the life of the process: for the workers of Spark and the like."""
    return load(name)


def our_pipes(nlp: Language) -> list[FewshotPipe]:
    return [pipe for _, pipe in nlp.pipeline if isinstance(pipe, FewshotPipe)]


def our_tagger(nlp: Language) -> FewshotPipe:
    """The last of our components that writes entities."""
    taggers = [pipe for pipe in our_pipes(nlp) if pipe.head != "recognizer"]
    if not taggers or not taggers[-1].labels:
        raise FewshotError(f"The pipeline has no taught {' or '.join(TAGGERS)}. Run build first.")
    return taggers[-1]


def build(
    examples: Examples | None = None,
    *,
    base: str | Path = "blank:en",
    labels: Labels | None = None,
    terms: Terms | None = None,
    partial: bool = False,
    factory: str = "prompt_protonet",
    **config: Any,
) -> Language:
    """`base` with a taught component at its end. If it has that component, it learns more."""
    if factory not in TAGGERS:
        raise FewshotError(f"There is no tagger {factory!r}. Choose from {', '.join(TAGGERS)}.")
    nlp = load(base)
    config = {key: value for key, value in config.items() if value is not None}
    if factory in nlp.component_names and config:
        nlp = spacy.load(base, config={"components": {factory: config}})
    pipe = (
        nlp.get_pipe(factory)
        if factory in nlp.component_names
        else nlp.add_pipe(factory, config=config)
    )
    assert isinstance(pipe, FewshotPipe)
    pipe.add_examples(examples, labels=labels, terms=terms, partial=partial)
    return nlp


def read_term_files(sources: Iterable[str]) -> dict[str, list[str]]:
    """Terms from `LABEL=words.txt` and from pattern files, together."""
    terms = defaultdict(list)
    for source in sources:
        name, _, path = source.partition("=")
        for label, term in read_terms({name: path} if path else source):
            terms[label].append(term)
    return dict(terms)


def load_or_build(source: str | Path) -> Language:
    """A pipeline, or one built with the defaults from a file or folder of examples."""
    path = Path(source)
    is_examples = path.is_file() or (path.is_dir() and not (path / "config.cfg").exists())
    return build(path) if is_examples else load(source)


def check_destination(folder: Path) -> None:
    is_pipeline = (folder / "config.cfg").is_file() and (folder / "meta.json").is_file()
    if folder.exists() and not is_pipeline and (not folder.is_dir() or any(folder.iterdir())):
        raise FewshotError(f"{folder} exists and is no saved pipeline. Choose another folder.")


def save(nlp: Language, folder: Path, keep_examples: bool = True) -> None:
    """Save whole or not at all. Files that the user keeps in an older pipeline's folder stay."""
    check_destination(folder)
    for pipe in () if keep_examples else our_pipes(nlp):
        pipe.forget_examples()
    with replacing(folder) as new:
        nlp.to_disk(new)
        for path in folder.glob("*"):
            is_our_component = (path / "component.json").exists()
            if not (new / path.name).exists() and not is_our_component:
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, new / path.name)
