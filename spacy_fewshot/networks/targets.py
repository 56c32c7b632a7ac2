"""What the marks of some sentences say about each span of their grid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..data.types import Sentence
from .layers import placed
from .spans import NEVER, SpanGrid


class Targets(NamedTuple):
    cells: np.ndarray  # [mentions, 3]: the cell (w, i), and the label's index
    chance: np.ndarray  # [words, labels]: that a mention here would have been marked
    flags: np.ndarray  # [words, 2]: the word is in a mention; its tag is missing

    @classmethod
    def of(cls, sentences: Sequence[Sentence], labels: Sequence[str] | None = None) -> Targets:
        """Mentions of other labels count as unmarked. None takes them all, as one label."""
        index = {label: i for i, label in enumerate(labels or ())}
        size, offset, cells = sum(map(len, sentences)), 0, []
        chance = np.zeros((size, 1 if labels is None else len(labels)), np.float32)
        flags = np.zeros((size, 2), np.float32)
        for sentence in sentences:
            own = slice(offset, offset + len(sentence))
            chance[own] = sentence.coverage
            if labels is not None and sentence.checked is not None:
                chance[own] *= [label in sentence.checked for label in labels]
            flags[[offset + i for i in sentence.unknown], 1] = 1
            for m in sentence.mentions:
                if labels is None or m.label in index:
                    flags[offset + m.start : offset + m.end, 0] = 1
                    cells.append((m.end - m.start - 1, offset + m.start, index.get(m.label, 0)))
            offset += len(sentence)
        return cls(np.array(cells, np.int64).reshape(-1, 3), chance, flags)

    @classmethod
    def joined(cls, parts: Sequence[Targets], size: int) -> Targets:
        """The parts end to end, each filled up to `size` words of which nothing is known."""
        columns = max(1, *(part.chance.shape[1] for part in parts))
        chance, flags = (np.zeros((len(parts), size, n), np.float32) for n in (columns, 2))
        for i, part in enumerate(parts):
            words, labels = part.chance.shape
            chance[i, :words, :labels], flags[i, :words] = part.chance, part.flags
        cells = np.concatenate([part.cells + (0, i * size, 0) for i, part in enumerate(parts)])
        return cls(cells, chance.reshape(-1, columns), flags.reshape(-1, 2))

    def mentions(self, grid: SpanGrid) -> tuple[Tensor, Tensor, Tensor]:
        """The cells (w, i) of the mentions that fit the grid, and their labels."""
        fitting = self.cells[self.cells[:, 0] < grid.width]
        w, i, label = placed(fitting, grid.device).T
        return w, i, label

    def coverage(self, grid: SpanGrid) -> Tensor:
        """[width, words, labels]: the chance that a mention in this cell would have been marked.

        It is 1 on top of a marked mention, where any other span has the wrong extent.
        """
        touches = grid.means(placed(self.flags, grid.device)) > 0
        unmarked = placed(self.chance, grid.device) * ~touches[..., 1:]
        return torch.maximum(unmarked, touches[..., :1])

    def evidence(self, grid: SpanGrid) -> Tensor:
        """[width, words, 1 + labels]: log P(what the gold shows | class). Class 0 is no entity."""
        unmarked = torch.log1p(-self.coverage(grid)).clamp(min=NEVER)
        evidence = nn.functional.pad(unmarked, (1, 0))
        w, i, label = self.mentions(grid)
        evidence[w, i] = NEVER
        evidence[w, i, label + 1] = 0
        return evidence
