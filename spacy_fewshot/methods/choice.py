"""Which method serves a head of a checkpoint, and the one loss over all of them."""

from collections.abc import Sequence
from typing import Any

from ..data.types import Episode
from ..errors import FewshotError
from ..networks.settings import LossWeights
from .base import Losses, Method
from .network import Network
from .proml.method import ProML
from .span_softmax.method import SpanSoftmax
from .three_stage.protonet import PromptProtoNet
from .three_stage.recognizer import SpanRecognizer

BY_HEAD: dict[str, Any] = {
    "recognizer": SpanRecognizer,
    "protonet": PromptProtoNet,
    "proml": ProML,
}


def method_for(head: str, network: Network) -> Method:
    if head not in (heads := network.settings.heads):
        raise FewshotError(f"The checkpoint has no {head} head, only {list(heads)}.")
    return (SpanSoftmax if head == "protonet" and network.is_joint else BY_HEAD[head])(network)


def episode_losses(
    network: Network,
    episodes: Sequence[Episode],
    weights: LossWeights,
    teacher: Network | None = None,
) -> Losses:
    """Each loss that has a weight, weighted and averaged over the episodes. Minimise their sum."""
    losses: Losses = {}
    if weights.names or weights.fitted:  # this pass also gives the three stages' terms
        losses = SpanSoftmax(network).loss(episodes, weights)
    elif weights.typing:
        losses = PromptProtoNet(network).loss(episodes, weights)
    if weights.soft or (weights.hard and "hard" not in losses):
        losses |= SpanRecognizer(network, teacher).loss(episodes, weights)
    if weights.contrastive:
        losses |= ProML(network).loss(episodes, weights)
    return weights.apply(losses)
