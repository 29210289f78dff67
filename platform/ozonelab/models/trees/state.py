"""The arrays that the engine reads and writes. They are made once per fit."""

from typing import NamedTuple, Self

import numpy as np

LANES = 8
NODE = np.dtype(
    [(name, np.int64) for name in ("start", "size", "key", "wanted")]
    + [(name, np.float64) for name in ("mean", "weight", "error", "total")]
)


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

    codes: np.ndarray  # [input, row]
    levels: np.ndarray  # [input, code]
    level_counts: np.ndarray
    target: np.ndarray

    @classmethod
    def encode(cls, inputs: np.ndarray, target: np.ndarray) -> Self:
        shape = inputs.T.shape
        codes, levels, counts = np.empty(shape, np.uint32), np.empty(shape), np.empty(shape[0], np.int64)
        for index, column in enumerate(inputs.T):
            distinct, codes[index] = np.unique(column, return_inverse=True)
            levels[index, : len(distinct)], counts[index] = distinct, len(distinct)
        return cls(codes, levels, counts, np.array(target, np.float64))


class Scratch(NamedTuple):
    bag: np.ndarray  # the rows of the current member, with repeats
    weights: np.ndarray  # by row, how often the current tree drew it
    masses: np.ndarray  # by row
    rows: np.ndarray  # each node owns a slice
    bins: np.ndarray  # all zero between uses
    bin_codes: np.ndarray
    words: np.ndarray  # a bit set of codes, all zero between uses
    words_before: np.ndarray
    ramp: np.ndarray  # 0, 1, 2, ...
    inputs: np.ndarray  # 0, 1, 2, ... between uses
    picks: np.ndarray
    nodes: np.ndarray
    frontier: np.ndarray  # the nodes to split next

    @classmethod
    def allocate(cls, rows: int, inputs: int) -> Self:
        size = rows + 2 * LANES  # vectors may reach past the end
        integers = {name: np.zeros(size, np.int64) for name in cls._fields}
        counting = {"ramp": np.arange(size), "inputs": np.arange(inputs), "picks": np.arange(inputs)}
        return cls(**integers | counting | {"nodes": np.zeros(2 * size, NODE)})


class Walk(NamedTuple):
    """Query rows on their way down a tree."""

    inputs: np.ndarray  # [row, input]
    rows: np.ndarray  # those not yet at a leaf
    nodes: np.ndarray  # where these are
    reached: np.ndarray  # by row, the value of its last node
    totals: np.ndarray  # by row, the sum over the trees so far

    @classmethod
    def start(cls, inputs: np.ndarray) -> Self:
        size = len(inputs)
        inputs = np.array(inputs, np.float64, order="C")
        return cls(inputs, np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size), np.zeros(size))
