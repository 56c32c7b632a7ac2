"""A component's settings, checked."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from ..errors import FewshotError
from .annotations import Overwrite

Threshold = float | Mapping[str, float] | None


@dataclass(frozen=True)
class Options:
    threshold: Threshold
    spans_key: str | None
    tune_steps: int | None
    checkpoint: str | None
    seed: int
    partial: bool
    scorer: Callable | None
    overwrite: Overwrite = False
    candidates: str | None = None
    split_tokens: bool = True

    def __post_init__(self) -> None:
        for value in [self.common_threshold, *self.label_thresholds.values()]:
            if value is not None and not 0 <= value <= 1:
                raise FewshotError(f"threshold is {value}, and scores lie between 0 and 1.")
        if self.tune_steps is not None and self.tune_steps < 0:
            raise FewshotError(f"tune_steps is {self.tune_steps}. Give 0 or more, or None.")

    @property
    def common_threshold(self) -> float | None:
        return None if isinstance(self.threshold, Mapping) else self.threshold

    @property
    def label_thresholds(self) -> dict[str, float]:
        given = self.threshold if isinstance(self.threshold, Mapping) else {}
        return {label.strip(): value for label, value in given.items()}

    def thresholds(self, labels: Iterable[str], default: float) -> list[float]:
        common = default if self.common_threshold is None else self.common_threshold
        by_label = self.label_thresholds
        return [by_label.get(label, common) for label in labels]
