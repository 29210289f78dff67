"""Growing and reading regression trees: the plain functions in front of the tree engine."""

from typing import NamedTuple

import numpy as np

from ozonelab.models.native import tree_engine as engine
from ozonelab.models.native.tree_state import Data, Rules, Scratch, Walk
from ozonelab.models.startup import before_first_fit

_NODES_PER_CALL = 1 << 20  # bounds the buffer, and the wait for Ctrl-C


class Trees(NamedTuple):
    """The nodes of several trees, one tree after the other."""

    sizes: np.ndarray
    links: np.ndarray
    values: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes


class Queries:
    """Rows to predict, and for each the sum of what the trees so far have predicted."""

    def __init__(self, inputs: np.ndarray) -> None:
        self.walk = Walk.start(inputs)

    @property
    def totals(self) -> np.ndarray:
        return self.walk.totals

    def add(self, starts: np.ndarray, links: np.ndarray, values: np.ndarray) -> np.ndarray:
        engine.add_predictions(self.walk, starts, links, values, (self.walk.inputs.shape[1] - 1).bit_length())
        return self.totals

    def predict(self, links: np.ndarray, values: np.ndarray) -> np.ndarray:
        """What one tree predicts."""
        self.totals[:] = 0
        return self.add(np.zeros(1, np.int64), links, values).copy()


class Grower:
    """Grows the members of one ensemble, and sums the `gains` of their splits by input."""

    def __init__(self, rules: Rules, inputs: np.ndarray, target: np.ndarray) -> None:
        self.rules, self.gains = rules, np.zeros(inputs.shape[1])
        self._all_rows = self._data = Data.encode(inputs, target)
        self._scratch = Scratch.allocate(*inputs.shape)

    def learn_from(self, target: np.ndarray, rows: np.ndarray | None = None) -> None:
        """Give the next trees another target, and perhaps a draw of as many rows. The inputs are not ranked again."""
        codes = self._all_rows.codes
        if rows is not None:
            codes, target = codes[rows], target[rows]
        self._data = self._all_rows._replace(codes=codes, target=np.array(target, np.float64))

    def grow(self, start: int, stop: int) -> Trees:
        """The trees of the members with these numbers."""
        batches = self._run(start, stop, Queries(np.empty((0, len(self.gains)))))
        return Trees(*map(np.concatenate, zip(*batches, strict=True)))

    def grow_for(self, queries: Queries, start: int, stop: int) -> np.ndarray:
        """Add these members' predictions to the queries' totals. Only the branches that they reach are grown."""
        if self.rules.prune:  # pruning needs all nodes
            trees = self.grow(start, stop)
            return queries.add(trees.starts, trees.links, trees.values)
        self._run(start, stop, queries)
        return queries.totals

    def _run(self, start: int, stop: int, queries: Queries) -> list[Trees]:
        most_nodes, batches = 2 * len(self._data.target), []
        trees = range(start * self.rules.trees, stop * self.rules.trees)
        step = min(len(trees), 1 + _NODES_PER_CALL // most_nodes)
        links, values = np.empty(step * most_nodes, np.uint32), np.empty(step * most_nodes)
        for first in trees[::step]:
            ends = np.empty(min(step, trees.stop - first), np.int64)
            state = self.rules, self._data, self._scratch, queries.walk
            engine.grow_trees(*state, first, ends, links, values, self.gains)
            batches.append(Trees(np.diff(ends, prepend=0), links[: ends[-1]].copy(), values[: ends[-1]].copy()))
        return batches


@before_first_fit
def _load_kernels() -> None:
    inputs = np.eye(2)
    rules = Rules(0, 0, 1, False, False, max_depth=1, min_leaf=1, inputs_per_split=2, input_bits=1, weight_bits=2)
    tree = Grower(rules, inputs, inputs[0]).grow(0, 1)
    Queries(inputs).predict(tree.links, tree.values)
