"""A selector that notes what reaches it."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nnsel import Selection
from nnsel.selectors.base import Selector


@dataclass(kw_only=True, eq=False, repr=False)
class Spy(Selector):
    """Keeps every row. `seen` is shared by all copies."""

    takes_weights = takes_outputs = True
    seen: ClassVar[list] = []
    scorings: ClassVar[list] = []

    scoring: Any = None

    def _select(self, data):
        self.seen.append(data)
        self.scorings.append(self.scoring)
        return Selection(np.ones(data.n_rows, bool))


def make_spy(**settings):
    """A `Spy` that has seen nothing yet."""
    Spy.seen.clear()
    Spy.scorings.clear()
    return Spy(**settings)


def same_groups(codes, values):
    """Whether `codes` and `values` put the same rows together."""
    return len(set(zip(codes, values, strict=True))) == len(set(codes)) == len(set(values))
