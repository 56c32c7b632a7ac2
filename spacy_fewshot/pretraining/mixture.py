"""Pretraining's episodes: a source drawn by weight, a task from it, and a way to write its text."""

import gc
import json
import random
from dataclasses import replace
from pathlib import Path

from ..data.corpus import read_sentences
from ..data.types import Episode, labels_of
from ..errors import FewshotError
from . import roles, tasks
from .forms import form_episode
from .layouts import as_raw_text
from .recipe import BROADER, Recipe, SourceOptions
from .source import LEAST_SENTENCES, LEVELS, Source

FORM_CHANCE, CUE_CHANCE, LIST_CHANCE = 0.2, 0.13, 0.3


def _source(path: Path, options: SourceOptions, recipe: Recipe, wordnet: dict[str, str]) -> Source:
    sentences, broader = read_sentences(path, options.coverage), {}
    for label in labels_of(sentences) if options.kinds else ():
        if kind := recipe.kind_of(label):
            broader[label] = kind if label in kind.split("|") else label + LEVELS + kind
    source = Source(sentences, broader | wordnet if options.wordnet else broader)
    if not source.labels:
        raise FewshotError(f"{path} has no label that occurs in {LEAST_SENTENCES} sentences.")
    return source


class Mixture:
    """Sources drawn by weight. A label means something only in its file, so an episode has one."""

    def __init__(
        self,
        recipe: Recipe,
        data: Path,
        model_labelled: Path | None = None,
        languages: Path | None = None,
    ) -> None:
        files = {data / name: options for name, options in recipe.sources.items()}
        for pattern, options in recipe.languages.items() if languages else ():
            assert languages is not None
            found = sorted(languages.glob(pattern)) or [languages / pattern]
            files |= dict.fromkeys(found, replace(options, english=False))
        wordnet = {}
        if model_labelled is not None:
            files |= {model_labelled / name: x for name, x in recipe.model_labelled.items()}
            wordnet = json.loads((model_labelled / BROADER).read_text(encoding="utf-8"))
        if missing := [str(path) for path in files if not path.is_file()]:
            raise FewshotError(f"The recipe lists files that are not there: {', '.join(missing)}.")
        gc.disable()  # millions of new objects, and no garbage
        try:
            self.sources = [(_source(path, x, recipe, wordnet), x) for path, x in files.items()]
        finally:
            gc.enable()

    @property
    def has_other_languages(self) -> bool:
        return not all(options.english for _, options in self.sources)

    def _task(self, source: Source, options: SourceOptions, rng: random.Random) -> Episode:
        if rng.random() < CUE_CHANCE and (episode := roles.cued_episode(source, rng)):
            return episode
        episode = tasks.draw_task(source, rng, options.names and rng.random() < LIST_CHANCE)
        if len(episode.names) > 2 and rng.random() < 0.12:
            episode = tasks.merged(episode, rng)
        if len(episode.names) < 5 and rng.random() < 0.12:
            return roles.coded(episode, source, rng)
        if options.names and rng.random() < 0.15:
            return roles.with_own_names(episode, source, rng)
        return episode if options.names else replace(episode, glossary={})

    def episode(self, rng: random.Random, *, long: bool = False, english: bool = True) -> Episode:
        """As raw text, in English or not. `long` asks for long mentions, if a source has them."""
        pool = [(source, x) for source, x in self.sources if x.english == english] or self.sources
        pool = [(source, x) for source, x in pool if x.long or not long] or pool
        [(source, options)] = rng.choices(pool, [x.weight for _, x in pool])
        if options.names and rng.random() < FORM_CHANCE:
            episode = form_episode(source, rng)
        else:
            episode = self._task(source, options, rng)
            if rng.random() < 0.07:
                episode = tasks.as_terms(episode)
            if rng.random() < 0.15:
                episode = tasks.recased(episode, rng)
            episode = as_raw_text(episode, rng)
        return tasks.opaque(episode, rng) if rng.random() < 0.2 else episode
