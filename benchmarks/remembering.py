"""Test episodes share their sentences, so an untuned encoder need read each of them only once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from spacy.language import Language
from torch import Tensor

from spacy_fewshot.data.types import Sentence
from spacy_fewshot.methods.network import for_inference
from spacy_fewshot.networks.pieces import SEPARATOR
from spacy_fewshot.workbench.pipelines import our_pipes


def remembering(read: Callable[..., Tensor]) -> Callable[..., Tensor]:
    known: dict[Sentence, Tensor] = {}

    def forward(sentences: Sequence[Sentence], **options: Any) -> Tensor:
        # Prompts differ from one episode to the next, so keeping them would only fill the memory.
        if options or not sentences or SEPARATOR in sentences[0].words:
            return read(sentences, **options)
        texts = [sentence.unlabelled() for sentence in sentences]
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, read(new).split([*map(len, new)]), strict=True))
        return torch.cat([known[text] for text in texts])

    return forward


@contextmanager
def sentences_remembered(nlp: Language) -> Iterator[None]:
    """Tuned copies of a network remember nothing."""
    with ExitStack() as patches:
        for pipe in our_pipes(nlp):
            encoder = for_inference(pipe.network, {}).encoder
            patches.enter_context(patch.object(encoder, "forward", remembering(encoder.forward)))
        yield
