"""ProML, of Chen, Zheng and Yang (2023): prompted token vectors, compared as Gaussians.

As the paper says, a query's option prompt lists the support set's labels, never its own.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...data.types import Sentence
from ...networks.encoder import Encoder
from ...networks.layers import WordMap, placed
from ...networks.prompts import apply_prompt
from ...networks.spans import NEVER

LAYERS = 4
UNKNOWN = -1


class Text(NamedTuple):
    sentences: Sequence[Sentence]
    names: Mapping[str, str]
    is_support: bool = False


def encode(encoder: Encoder, texts: Sequence[Text]) -> list[Tensor]:
    """Each text's word vectors, from one pass of the encoder.

    A support set's are ρ of the query's prompt and 1 - ρ of the prompt that sees the labels.
    """
    settings = encoder.settings
    views = []  # the text's index, a share of its vectors, the sentences and their prompt
    for i, (sentences, names, is_support) in enumerate(texts):
        rho = settings.rho if is_support else 1
        if rho > 0:
            bare = [sentence.unlabelled() for sentence in sentences]
            views.append((i, rho, bare, partial(apply_prompt, settings.prompt, names)))
        if rho < 1:
            prompt = partial(apply_prompt, settings.support_prompt, names)
            views.append((i, 1 - rho, list(sentences), prompt))
    words = encoder(
        [sentence for _, _, sentences, _ in views for sentence in sentences],
        prompts=[prompt for _, _, sentences, prompt in views for _ in sentences],
        layers=LAYERS,
    )
    parts = words.split([sum(map(len, sentences)) for _, _, sentences, _ in views])
    totals: dict[int, Tensor] = {}
    for (i, share, _, _), part in zip(views, parts, strict=True):
        totals[i] = totals.get(i, 0) + share * part
    return list(totals.values())


def io_tags(sentences: Sequence[Sentence], labels: Sequence[str], device: torch.device) -> Tensor:
    """A tag a word: 0 outside, 1 + the label's index inside, or `UNKNOWN`."""
    index = {label: i + 1 for i, label in enumerate(labels)}
    tags: list[int] = []
    for sentence in sentences:
        outside = 0 if sentence.coverage else UNKNOWN
        row = [UNKNOWN if i in sentence.unknown else outside for i in range(len(sentence))]
        for m in sorted(sentence.mentions, key=lambda m: m.end - m.start):
            row[m.start : m.end] = [index[m.label]] * (m.end - m.start)
        tags += row
    return placed(tags, device, torch.long)


class ProMLHead(nn.Module):
    def __init__(self, size: int, gaussian_size: int) -> None:
        super().__init__()
        self.project = WordMap(nn.ReLU(), nn.Linear(size, 2 * gaussian_size))

    def gaussians(self, words: Tensor) -> tuple[Tensor, Tensor]:
        mean, raw = self.project(words).chunk(2, dim=1)
        return mean, nn.functional.elu(raw) + 1 + 1e-6

    def divergences(self, query: Tensor, support: Tensor) -> Tensor:
        """[query words, support words]: the mean of the two Kullback-Leibler divergences."""

        def one_way(p: tuple[Tensor, Tensor], q: tuple[Tensor, Tensor]) -> Tensor:
            # Twice KL(p || q), without the log terms, which cancel between the two directions.
            (mean_p, var_p), (mean_q, var_q) = p, q
            moments = torch.cat([var_p + mean_p.square(), -2 * mean_p], 1)
            precisions = torch.cat([1 / var_q, mean_q / var_q], 1)
            return moments @ precisions.T + (mean_q.square() / var_q - 1).sum(1)

        q, s = self.gaussians(query), self.gaussians(support)
        return (one_way(q, s) + one_way(s, q).T) / 4

    def loss(self, query: Tensor, query_tags: Tensor, support: Tensor, tags: Tensor) -> Tensor:
        """The contrastive loss of section 4.2, over query words whose tag the support has."""
        same = (query_tags[:, None] == tags) & (tags != UNKNOWN)
        usable, count = same.any(1), same.sum(1).clamp(min=1)
        similarity = (-self.divergences(query, support)).masked_fill(tags == UNKNOWN, NEVER)
        positive = similarity.masked_fill(~same, NEVER).logsumexp(1) - count.log()
        return ((similarity.logsumexp(1) - positive) * usable).sum() / usable.sum().clamp(min=1)


def tag_distances(query: Tensor, banks: Sequence[Tensor], neighbours: int) -> Tensor:
    """[words, tags]: the mean squared distance to the nearest support words of each tag."""
    columns = []
    for bank in banks:
        if len(bank) == 0:
            columns.append(query.new_full((len(query),), torch.inf))
            continue
        squared = torch.addmm(bank.square().sum(1), query, bank.T, alpha=-2)
        columns.append(squared.topk(min(neighbours, len(bank)), largest=False).values.mean(1))
    return torch.stack(columns, 1) + query.square().sum(1, keepdim=True)
