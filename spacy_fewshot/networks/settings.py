"""What a network is made of, and what its loss counts. Both are plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from ..errors import FewshotError

HEADS = ("recognizer", "protonet", "proml")


def build[T](cls: type[T], values: Mapping[str, Any]) -> T:
    """A dataclass from a config's section, with a clear error for a misspelt key."""
    known = [field.name for field in fields(cls)]  # type: ignore[arg-type]
    if unknown := sorted(set(values) - set(known)):
        raise FewshotError(f"Unknown settings {unknown}. Choose from {known}.")
    return cls(**values)


@dataclass(frozen=True)
class Settings:
    """Saved with the weights. The defaults are the product's; `configs/` has the papers'."""

    heads: tuple[str, ...] = HEADS
    # Encoder: word pieces in a window, and whether it is told each word's shape and identity.
    window: int = 128
    # The pieces of context on each side of a cut between windows.
    margin: int = 24
    word_features: bool = True
    # Text is cut into words by `data.words`, with its layout, and not by spaCy's tokenizer.
    raw_text: bool = False
    # Each sentence of a text is read on its own, as most of the training data is.
    by_sentence: bool = True
    # The encoder knows only the Latin alphabet, so other scripts get a warning.
    latin_only: bool = False
    # The words in each step of tuning on a support set.
    tune_words: int = 200
    # Span recognizer: the longest span unless an example is longer, the size of q and k,
    # the least score, and the rate at which it is tuned on a support set.
    max_width: int = 12
    boundary_size: int = 64
    span_threshold: float = 0.5
    span_tune_rate: float = 1e-4
    # Prompt-ProtoNet: label names are read "alone", after each "sentence", or not at all ("none").
    name_prompt: str = "alone"
    # Find and type spans in one softmax. Otherwise: the nearest prototype within `radius`.
    joint: bool = True
    threshold: float = 0.3
    radius: float = 5.0
    # Span softmax: what `calibrate` derives from dev data. `methods/span_softmax` says how each
    # is used. Tuning takes steps for each root of a mention, and more where examples are long.
    tune_rate: float = 1e-4
    tune_steps: float = 4.0
    tune_length_power: float = 0.0
    # The share of the lower layers that is not tuned, and that where examples are documents.
    frozen_share: float = 0.5
    document_frozen_share: float = 0.5
    swap_chance: float = 0.5
    hide_chance: float = 0.07
    noise: float = 0.0
    # The share of what tuning changed in each weight that is kept.
    kept_change: float = 1.0
    # Multiples of the learned reach: for a fit alone, and for the fits before and after tuning.
    reach: float = 2.0
    tuned_reach: float = 0.8
    # Added to the logit of a span with the words of a marked mention, a term, or a term of one
    # word piece, which is an everyday word and often means something else: Nice, May.
    example_bonus: float = 1.4
    term_bonus: float = 6.5
    everyday_term_bonus: float = 3.0
    length_bonus: float = 0.6
    # The logits' scale, then the weight in their bias of each of `calibration.facts`.
    fitted_calibration: tuple[float, ...] = (0.8,)
    tuned_calibration: tuple[float, ...] = (0.7,)
    # ProML: registered prompts, the first one's weight, and the neighbours averaged a label.
    prompt: str = "option_prefix"
    support_prompt: str = "label_aware"
    rho: float = 0.7
    neighbours: int = 3
    gaussian_size: int = 128
    proml_threshold: float = 0.5

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Settings:
        settings = build(
            cls, {k: tuple(v) if isinstance(v, list) else v for k, v in values.items()}
        )
        if settings.name_prompt not in ("alone", "sentence", "none"):
            raise FewshotError(
                f"name_prompt is {settings.name_prompt!r}; choose alone, sentence or none."
            )
        if not 0 <= settings.rho <= 1:
            raise FewshotError(f"rho is {settings.rho}; it lies between 0 and 1.")
        return settings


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
    # The share of true mentions that the hard, names and fitted losses take to be unmarked.
    unknown_share: float = 0.0
    # Multiplies the teacher's logits. At 2, the soft loss is least at the teacher's own.
    teacher_scale: float = 1.0

    def __post_init__(self) -> None:
        if not 0 <= self.unknown_share < 1:
            raise FewshotError(f"unknown_share is {self.unknown_share}; give 0 or more, under 1.")

    def apply(self, losses: Mapping[str, Any]) -> dict[str, Any]:
        """The losses that have a weight, times that weight."""
        return {name: weight * x for name, x in losses.items() if (weight := getattr(self, name))}

    @property
    def typing(self) -> bool:
        return bool(self.general or self.specific or self.bridge)
