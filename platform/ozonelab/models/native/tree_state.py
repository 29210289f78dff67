"""The arrays that the engine reads and writes. They are made once per fit."""

from typing import NamedTuple, Self

import numpy as np

LANES = 8
# A node that waits to be split: its place in the tree, its slices of rows and of query rows, and its rows' sums.
TASK = np.dtype(
    [
        (name, np.int64)
        for name in ("index", "depth", "key", "start", "size", "first_query", "queries", "mass", "square")
    ]
)
# What pruning needs to know of a node.
NODE = np.dtype([(name, np.float64) for name in ("mean", "weight", "error", "residuals")] + [("place", np.int64)])


class Rules(NamedTuple):
    """How each member of an ensemble is grown."""

    seed: int
    bag_rows: int  # 0: a member sees every row once
    trees: int  # per member
    bootstrap: bool
    prune: bool
    max_depth: int
    min_leaf: int
    inputs_per_split: int
    input_bits: int  # of a link
    weight_bits: int  # of a mass


class Data(NamedTuple):
    """Training rows. A code is a value's rank among the distinct values, or levels, of its input."""

    codes: np.ndarray  # [row, input]
    levels: np.ndarray  # [input, code]
    level_counts: np.ndarray
    target: np.ndarray

    @classmethod
    def encode(cls, inputs: np.ndarray, target: np.ndarray) -> Self:
        codes, levels, counts = np.empty(inputs.shape, np.int32), np.empty(inputs.T.shape), []
        for index, column in enumerate(inputs.T):
            distinct, codes[:, index] = np.unique(column, return_inverse=True)
            levels[index, : len(distinct)] = distinct
            counts.append(len(distinct))
        return cls(codes, levels, np.array(counts, np.int64), np.array(target, np.float64))


class Scratch(NamedTuple):
    bag: np.ndarray  # the rows of the current member, with repeats
    weights: np.ndarray  # by row, how often the current tree drew it
    sums: np.ndarray  # by row, its mass and its weighted squared target
    rows: np.ndarray  # two halves; a node owns the same slice of both, and has its rows in one
    node_masses: np.ndarray  # of the current node's rows, padded with zeros
    node_codes: np.ndarray
    bins: np.ndarray  # all zero between uses
    bin_codes: np.ndarray
    words: np.ndarray  # a bit set of codes, all zero between uses
    bins_before: np.ndarray  # by word
    ramp: np.ndarray  # 0, 1, 2, ...
    inputs: np.ndarray  # 0, 1, 2, ... between uses
    picks: np.ndarray
    tasks: np.ndarray  # a stack
    nodes: np.ndarray

    @classmethod
    def allocate(cls, rows: int, inputs: int) -> Self:
        size = rows + 2 * LANES  # vectors may reach past the end
        arrays = {name: np.zeros(2 * size if name in ("sums", "rows") else size, np.int64) for name in cls._fields}
        arrays.update(ramp=np.arange(size), inputs=np.arange(inputs), picks=np.arange(inputs))
        arrays.update(tasks=np.empty(size, TASK), nodes=np.empty(2 * size, NODE))
        return cls(**arrays)


class Walk(NamedTuple):
    """Query rows on their way down a tree."""

    inputs: np.ndarray  # [row, input]
    rows: np.ndarray
    nodes: np.ndarray  # where each of `rows` is
    reached: np.ndarray  # by row, the value of its last node
    totals: np.ndarray  # by row, the sum over the trees so far

    @classmethod
    def start(cls, inputs: np.ndarray) -> Self:
        size = len(inputs)
        inputs = np.array(inputs, np.float64, order="C")
        return cls(inputs, np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size), np.zeros(size))
