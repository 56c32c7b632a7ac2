"""Episodes share their sentences, so an untuned encoder need read each of them only once."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from spacy_fewshot.data.types import Sentence
from spacy_fewshot.methods.network import Network, for_inference
from spacy_fewshot.networks.pieces import SEPARATOR


def remember_sentences(network: Network) -> None:
    """Until the network's weights change. Its tuned copies remember nothing."""
    encoder = for_inference(network, {}).encoder
    read, known = encoder.forward, dict[Sentence, Tensor]()

    def forward(sentences: Sequence[Sentence], **options: Any) -> Tensor:
        # Prompts differ from one episode to the next, so keeping them would only fill the memory.
        if options or not sentences or SEPARATOR in sentences[0].words:
            return read(sentences, **options)
        texts = [sentence.unlabelled() for sentence in sentences]
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, read(new).split([*map(len, new)]), strict=True))
        return torch.cat([known[text] for text in texts])

    encoder.forward = forward  # type: ignore[method-assign]
