"""Episodes share their sentences, so an untuned encoder need read each of them only once."""

from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from spacy_fewshot.data.types import Sentence
from spacy_fewshot.methods.network import Network, for_inference
from spacy_fewshot.networks.inputs import Prompt
from spacy_fewshot.networks.pieces import SEPARATOR

Memory = dict[Hashable, Tensor]


def remember_sentences(network: Network, memory: Memory | None = None) -> None:
    """Until the network's weights change. Its tuned copies remember nothing.

    Networks that read alike can share a `memory`.
    """
    encoder = for_inference(network, {}).encoder
    read, known = encoder.forward, {} if memory is None else memory

    def forward(
        sentences: Sequence[Sentence], *, prompts: Sequence[Prompt] = (), layers: int = 1
    ) -> Tensor:
        # A prompt that lists an episode's labels does not come again, and would only fill memory.
        has_options = prompts and encoder.settings.prompt != "plain"
        if not sentences or has_options or SEPARATOR in sentences[0].words:
            return read(sentences, prompts=prompts, layers=layers)
        keys = [
            (sentence.unlabelled(), layers, *(prompts[i](sentence)[0] if prompts else ()))
            for i, sentence in enumerate(sentences)
        ]
        if new := {key: i for i, key in enumerate(keys) if key not in known}:
            unread = [sentences[i] for i in new.values()]
            own = [prompts[i] for i in new.values() if prompts]
            vectors = read(unread, prompts=own, layers=layers).split([*map(len, unread)])
            known.update(zip(new, vectors, strict=True))
        return torch.cat([known[key] for key in keys])

    encoder.forward = forward  # type: ignore[method-assign]
