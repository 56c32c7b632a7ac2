"""What a network is made of, and what its loss counts. Both are plain data."""

from dataclasses import dataclass

HEADS = ("recognizer", "protonet", "proml")


@dataclass(frozen=True)
class Settings:
    """Saved with the weights. The defaults are the product's; `configs/` has the papers'."""

    heads: tuple[str, ...] = HEADS
    # Encoder: word pieces in a window, and whether it is told each word's shape and identity.
    window: int = 128
    word_features: bool = True
    # Span recognizer: the longest span unless an example is longer, and the size of q and k.
    max_width: int = 12
    boundary_size: int = 64
    # Prompt-ProtoNet: label names are read "alone", after each "sentence", or not at all ("none").
    name_prompt: str = "alone"
    # Find and type spans in one softmax. Otherwise: the nearest prototype within `radius`.
    joint: bool = True
    radius: float = 5.0
    # ProML: registered prompts, the first one's weight, and the neighbours averaged a label.
    prompt: str = "option_prefix"
    support_prompt: str = "label_aware"
    rho: float = 0.7
    neighbours: int = 1
    gaussian_size: int = 128


@dataclass(frozen=True)
class LossWeights:
    """A weight of 0 skips that loss. Equation numbers are Ji and Kong's."""

    hard: float = 0.0  # equation 3
    soft: float = 0.0  # equation 5; the weight is λ
    general: float = 0.0  # equation 8
    specific: float = 0.0  # equation 10
    bridge: float = 0.0  # equation 12; the weight is α
    names: float = 0.0  # joint tagging from label names alone
    fitted: float = 0.0  # joint tagging of the query after fitting the support
    contrastive: float = 0.0  # ProML
    # The paper's recognizers train on support sets only.
    boundaries_on_query: bool = True
