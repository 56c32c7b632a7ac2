"""F1 from counts, and how far it can be trusted."""

from typing import Any

import numpy as np

RESAMPLES = 1000


def f1(hits: Any, found: Any, gold: Any) -> Any:
    """From 0 to 100, for numbers or arrays."""
    return 200 * hits / np.maximum(found + gold, 1)


def interval(counts: np.ndarray) -> tuple[float, float]:
    """A 95% interval for the pooled F1 of rows of (hits, found, gold), by resampling the rows.

    Two made-up rows, one all right and one all wrong, keep it wide when the rows are few: without
    them, five perfect documents would claim an F1 of exactly 100.
    """
    size = max(counts[:, 2].mean(), 1)
    rows = np.vstack([counts, [size, size, size], [0, size, size]])
    rng = np.random.default_rng(0)
    samples = [f1(*rng.exponential(size=len(rows)) @ rows) for _ in range(RESAMPLES)]
    low, high = np.percentile(samples, [2.5, 97.5])
    score = f1(*counts.sum(0))
    return float(min(low, score)), float(max(high, score))
